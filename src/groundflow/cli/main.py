"""Picks a command, and turns a user's mistake into one message."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from groundflow import __version__
from groundflow.errors import UserError

# Each is a module of this package, with `add_arguments(parser)` and `run(args)`.
COMMANDS = {
    "init": "make a folder in which `snakemake all` works",
    "doctor": "check a config, its data, its models and this machine",
    "status": "say which results are stale, and why",
    "verify": "hash the store again, to find damaged files",
    "keep": "accept costly results that were made before you edited the code",
    "gc": "list, or delete, the stored results that the config no longer needs",
    "predict": "click on screenshots",
    "serve": "answer requests for clicks over HTTP",
    "export": "copy a model out of the project, with its model card",
    "probe": "ask a model a yes/no question about a screenshot or a recording",
}


def build_parser(chosen: str | None) -> argparse.ArgumentParser:
    """Only the chosen command's module is imported, so that help is instant."""
    parser = argparse.ArgumentParser(
        prog="groundflow",
        description="Train and evaluate GUI-grounding models. The workflow itself is run with `snakemake all`.",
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
