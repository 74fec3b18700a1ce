"""Keep costly results (ten minutes or more, or unfinished training) although you have edited their files or the code
that made them. Use it if your edit changes no result. Unfinished training then resumes with the new code."""

import argparse

from groundflow.cli.options import add_project_options, projects
from groundflow.plan.edits import keep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_project_options(parser)


def run(args: argparse.Namespace) -> None:
    with projects(args) as found:
        for project in found:
            kept = keep(project.submission.staleness)
            print("\n".join(f"Kept {name}" for name in kept) or "No costly result is affected by an edit.")
