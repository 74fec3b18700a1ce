"""Picks a command, and turns a user's mistake into one message."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from groundflow import __version__
from groundflow.cluster.leaving import leave
from groundflow.errors import UserError

# Each is a module of this package, with `add_arguments(parser)` and `run(args)`.
COMMANDS = {
    "init": "make a working folder, in which you run `snakemake all`",
    "docs": "show the manual",
    "doctor": "check a config, its data, its models and this machine before a run",
    "status": "list the jobs that the next run may do, and why",
    "verify": "check every stored file for damage",
    "keep": "keep costly results although you have edited the code that made them",
    "gc": "list or delete the stored results that the config no longer needs",
    "predict": "print where a model clicks on a screenshot",
    "serve": "answer requests for clicks over HTTP",
    "export": "copy a model out of the project, with its model card",
    "probe": "ask a model a yes/no question about a screenshot or a recording",
}


def build_parser(chosen: str | None) -> argparse.ArgumentParser:
    """Only the chosen command's module is imported, so that help is instant."""
    parser = argparse.ArgumentParser(
        prog="groundflow",
        description="Train and evaluate GUI-grounding models. To run the workflow itself, use `snakemake all`.",
    )
    parser.add_argument("--version", action="version", version=f"groundflow {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name == chosen:
            module = import_module(f"groundflow.cli.{name}")
            module.add_arguments(command)
            command.description = module.__doc__
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    args = build_parser(argv[0]).parse_args(argv)
    try:
        return args.run(args) or 0
    except (UserError, OSError) as error:
        print(f"groundflow: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def program() -> int:
    """`main`, as a process of its own."""
    status = main()
    if sys.modules.get("torch"):
        leave(status)
    return status
