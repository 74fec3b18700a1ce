"""Options that several commands share."""

import argparse
from pathlib import Path


def add_project_options(parser: argparse.ArgumentParser) -> None:
    """Named as Snakemake names them."""
    parser.add_argument("--configfile", type=Path, metavar="FILE", help="default: config/config.yaml")
    parser.add_argument("-d", "--directory", type=Path, default=Path(), metavar="DIR", help="the working folder")
