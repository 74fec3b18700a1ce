"""For profiles/default, the one place where code runs before Snakemake reads a `--configfile` or a Snakefile."""

import argparse
import sys
from pathlib import Path

from snakemake.logging import logger

from groundflow.config.load import read_yaml
from groundflow.errors import UserError


def check_config_files() -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", type=Path, default=[])
    try:
        for path in parser.parse_known_args()[0].configfile:
            read_yaml(path)
    except UserError as error:
        sys.exit(f"Error: {error}")


def hide_file_system_notice() -> None:
    logger.addFilter(lambda record: not str(record.msg).startswith("Assuming unrestricted shared filesystem"))
