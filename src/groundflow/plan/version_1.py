"""Reading a store of format version 1, whose keys held the code, and settings as the config spelled them."""

import json
import re
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from groundflow.cache.digests import sha256_value
from groundflow.cache.entry import Entry
from groundflow.cache.files import write_atomically
from groundflow.cache.record import Origin
from groundflow.cache.store import Store
from groundflow.plan.recipe import Recipe

_FUNCTIONS = ("SourceFiles", "Pool", "Predictor.from_pretrained", "refine", "load_generator", "trusted_judge")
_REPEATED_INPUTS = ("pool.key.of", "features.of")


def translated(origin: Origin, recipe: Recipe) -> Origin:
    """A record in the terms of today's recipes."""
    if origin.version > 1:
        return origin
    settings = {name: value for name, value in origin.settings.items() if name != "call" and value not in _FUNCTIONS}
    settings |= {name: default for name, default in _defaults(settings, recipe).items() if not settings.get(name, True)}
    if origin.stage == "select_records":
        settings["experiment.validation_seed"] = settings["experiment.seed"]
    if settings.get("load.experiment.zoom") is False:  # The crop's size, which has a new default, played no part.
        settings["load.experiment.zoom_size"] = recipe.settings.get("load.experiment.zoom_size")
    scores = sorted(name for name in origin.inputs if name.startswith("label_scores."))
    renamed = {name: f"label_scores.{number}" for number, name in enumerate(scores)}
    inputs = {renamed.get(name, name): value for name, value in origin.inputs.items() if name not in _REPEATED_INPUTS}
    return replace(origin, settings=settings, inputs=inputs)


def unfinished_training(store: Store, recipe: Recipe) -> Entry | None:
    """Nothing but its key says what such a run was made from, so the keys that it could have are tried."""
    if recipe.stage != "train_model" or all(entry.origin for entry in store.entries(recipe.stage)):
        return None
    facts = _facts()
    settings = {name: recipe.settings.get(name) for name in facts["training settings"]}
    inputs, modules = dict(recipe.inputs), facts["training"]
    if settings["experiment.prefeatures"] and settings["experiment.freeze"] != "none":
        inputs["features.of"], modules = inputs["backbone"], modules | facts["extraction"]
    calls = {"call": "train"} | {name.rpartition(".")[0]: "SourceFiles" for name in inputs if name.endswith(".samples")}
    defaults = [name for name, default in _defaults(settings, recipe).items() if settings.get(name) == default]
    for spelling in product(*([(name, None), (name, settings[name])] for name in defaults)):
        made_from: dict[str, Any] = {
            "inputs": inputs,
            "settings": settings | calls | dict(spelling),
            "modules": modules,
        }
        entry = store.entry(recipe.stage, sha256_value(made_from))
        if entry.partial.exists() and not entry.origin:
            vars(entry)["origin"] = Origin(stage=recipe.stage, key=entry.path.name, job=recipe.job, **made_from)
            return entry
    return None


def feature_key(backbone_digest: str) -> str:
    return sha256_value([backbone_digest, _facts()["extraction"]])


def source_order(store: Store, samples: list[str]) -> list[str] | None:
    """Sources were ordered by name. Where a stored result has these very sources, its order stays."""
    for entry in (*store.entries("select_records"), *store.entries("train_model")) if len(samples) > 1 else ():
        if entry.record and entry.record.version == 1:
            order = [digest for name, digest in entry.record.inputs.items() if re.match(r"sources\.\d+\.samples", name)]
            if sorted(order) == sorted(samples):
                return order
    return None


def note_precision(entry: Entry) -> None:
    """Features did not say what they were computed in. Their run record does."""
    if entry.record and (precision := entry.record.notes.get("kernels", {}).get("precision")):
        for folder in {blob.parent for blob in entry.blobs}:
            if not (folder / "precision").exists():
                write_atomically(folder / "precision", b"bf16" if precision == "bfloat16" else b"fp32")


def _defaults(settings: dict[str, Any], recipe: Recipe) -> dict[str, Any]:
    queries = "independent" if settings.get("experiment.freeze") == "all" else "conversation"
    return {**recipe.default_pixels, "experiment.queries": queries}


@cache
def _facts() -> dict[str, Any]:
    """The digests of the modules that were in those keys, and the settings that there were."""
    return json.loads(Path(__file__).with_suffix(".json").read_bytes())
