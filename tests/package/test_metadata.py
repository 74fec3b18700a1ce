"""The files that are written from others, or that repeat them, are current."""

import sys
from importlib.metadata import packages_distributions

import grimp
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.project import REPOSITORY
from tools.config_reference import REFERENCE, reference
from tools.pin import required


def by_name(requirements):
    return {canonicalize_name(each.name): each.specifier for each in map(Requirement, requirements)}


PINS = by_name(line for line in (REPOSITORY / "envs/pins.txt").read_text().splitlines() if not line.startswith("#"))


def test_the_config_reference_is_current():
    assert REFERENCE.read_text(encoding="utf-8") == reference(), "run `make reference`"


def test_every_package_that_the_source_imports_is_a_dependency():
    graph = grimp.build_graph("groundflow", include_external_packages=True, cache_dir=None)
    imported = {module.partition(".")[0] for module in graph.modules} - {"groundflow", *sys.stdlib_module_names}
    declared = by_name(required("deepspeed", "endpoints", "harvest", "serve"))
    # Those that are not installed are the optional GPU kernels.
    installed = {module: names for module, names in packages_distributions().items() if module in imported}
    assert "torch" in installed
    assert not [module for module, names in installed.items() if not declared.keys() & map(canonicalize_name, names)]


def test_every_dependency_is_pinned_within_its_range():
    for name, wanted in by_name(required("dev", "deepspeed")).items():
        assert name in PINS and next(iter(PINS[name])).version in wanted, f"{name}: run `make pins`"


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_a_conda_environment_has_the_same_pins(name):
    environment = yaml.safe_load((REPOSITORY / f"envs/{name}.yaml").read_text())
    pins = by_name(environment["dependencies"][-1]["pip"])
    assert environment["channels"] == ["conda-forge"]
    assert "transformers" in pins and pins.items() <= PINS.items()
