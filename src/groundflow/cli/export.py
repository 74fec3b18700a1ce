"""Copy a model out of the project, as plain files that you can edit, move, or share with `hf upload`."""

import argparse
import shutil
from pathlib import Path

from groundflow.backbones.folders import base_name
from groundflow.backbones.registry import model_config
from groundflow.cache.entry import MODEL_CARD
from groundflow.cache.fetch import enclose_base
from groundflow.cache.files import sibling
from groundflow.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model's folder, such as results/models/NAME")
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")


def run(args: argparse.Namespace) -> None:
    model, folder = args.model.resolve(), args.folder.resolve()
    if not model.is_dir():
        raise UserError(f"There is no model folder {args.model}. A trained model is at results/models/NAME.")
    if not (base := base_name(model)):
        model_config(args.model)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{args.folder} exists and is not an empty folder. Name a new one.")
    if model in folder.parents:
        raise UserError(f"{args.folder} is inside the model's folder. Name one outside it.")
    # Under another name until it is whole, so that a full disk leaves no half of a model.
    draft = sibling(folder)
    try:
        shutil.copytree(model, draft, copy_function=shutil.copyfile)
        if base and Path(base).is_dir():
            enclose_base(draft, Path(base))
        draft.replace(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    print(f"Copied {args.model} to {args.folder}.")
    if not (folder / MODEL_CARD).exists():
        print("It has no model card: `snakemake all` writes one for a trained model.")
