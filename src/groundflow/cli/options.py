"""Options that several commands share."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from groundflow.errors import UserError

DEFAULT_CONFIG = Path("config/config.yaml")


def add_project_options(parser: argparse.ArgumentParser) -> None:
    """Named as Snakemake names them."""
    parser.add_argument("--configfile", type=Path, metavar="FILE", help=f"default: {DEFAULT_CONFIG}")
    parser.add_argument("-d", "--directory", type=Path, default=Path(), metavar="DIR", help="the working folder")


def config_file(args: argparse.Namespace) -> Path:
    """Absolute, and chosen as Snakemake would: the default lies beside the Snakefile."""
    path: Path = args.configfile or (DEFAULT_CONFIG if DEFAULT_CONFIG.exists() else args.directory / DEFAULT_CONFIG)
    if not args.directory.is_dir():
        raise UserError(f"There is no folder {args.directory}.")
    if not args.configfile and not path.exists():
        raise UserError(f"There is no {path}. Name a config with --configfile, or make one with `groundflow init DIR`.")
    return path.absolute()


def check_model_input(texts: Iterable[str], max_pixels: int | None) -> None:
    """Before a model's slow import and load."""
    from groundflow.config.base import MIN_PIXELS

    for text in texts:
        if not text.strip():
            raise UserError("An instruction or question is empty. Put its words in quotes.")
        if text.encode(errors="replace").decode() != text:
            raise UserError(f"{text!a} is not valid text. Set the terminal's encoding to UTF-8.")
    if max_pixels is not None and max_pixels < MIN_PIXELS:
        raise UserError(f"--max-pixels must be at least {MIN_PIXELS}.")
