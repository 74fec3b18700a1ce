"""A pytest plugin: CI has all the data and system packages, so only the lack of a GPU excuses a test there."""

import os

import pytest


def fail_if_skipped(report):
    if os.environ.get("CI") and report.skipped and "GPU" not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))
