"""Options that several commands share."""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from groundflow.errors import UserError

if TYPE_CHECKING:
    from groundflow.cluster.adapter.workflow import Groundflow


def add_project_options(parser: argparse.ArgumentParser) -> None:
    """Named as Snakemake names them."""
    parser.add_argument(
        "--configfile",
        "--configfiles",
        nargs="+",
        default=[],
        type=Path,
        metavar="FILE",
        help="your config; later files add to earlier ones (default: config/config.yaml)",
    )
    parser.add_argument(
        "-C", "--config", nargs="+", default=[], metavar="KEY=VALUE", help="override settings of the config"
    )
    parser.add_argument(
        "-d", "--directory", type=Path, metavar="DIR", help="the working folder (default: the current one)"
    )
    parser.add_argument(
        "-s", "--snakefile", type=Path, metavar="FILE", help="the Snakefile to read (default: Snakefile)"
    )


@contextmanager
def projects(args: argparse.Namespace) -> Iterator[list["Groundflow"]]:
    """One, unless the Snakefile has several groundflow modules. Inside, the working folder is the current one."""
    from groundflow.cluster.adapter.load import loaded

    with loaded(args.configfile, overrides=args.config, directory=args.directory, snakefile=args.snakefile) as found:
        yield found


def check_model_input(texts: Iterable[str], max_pixels: int | None) -> None:
    """Before a model's slow import and load."""
    from groundflow.config.base import MIN_PIXELS
    from groundflow.data.limits import check_instruction

    for text in texts:
        check_instruction(text, "An instruction or question")
        if not text.strip():
            raise UserError("An instruction or question is empty. Put its words in quotes.")
        if text.encode(errors="replace").decode() != text:
            raise UserError(f"{text!a} is not valid text. Set the terminal's encoding to UTF-8.")
    if max_pixels is not None and max_pixels < MIN_PIXELS:
        raise UserError(f"--max-pixels must be at least {MIN_PIXELS}.")
