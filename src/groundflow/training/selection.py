"""Which records and targets an experiment trains on, settled on a CPU before any GPU is asked for."""

import hashlib
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from tqdm import tqdm

from groundflow.cache.digests import sha256_file, sha256_value
from groundflow.config.training import TrainedExperiment
from groundflow.data.jsonl import IndexedJsonl, iter_jsonl, write_index, write_json, write_jsonl
from groundflow.data.samples import LabelScore, Sample
from groundflow.data.sources import SourceFiles
from groundflow.errors import UserError
from groundflow.training.objectives import objective_of


class Selected(msgspec.Struct, frozen=True):
    source: int
    """By number, so that renaming a source trains nothing."""
    sample: Sample


class Selection:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.summary = json.loads((folder / "selection.json").read_bytes())
        self.records = IndexedJsonl(folder / "samples.jsonl", Selected)
        with np.load(folder / "selection.npz") as arrays:
            self.tokens = arrays["tokens"]
            self.targets = arrays["targets"]
            held_out = arrays["held_out"]
            # An epoch's records. One comes as often as its source's weight says.
            self.training = np.arange(len(held_out)).repeat(arrays.get("repeats", ~held_out))
            self.not_held_out, self.validation = np.flatnonzero(~held_out), np.flatnonzero(held_out)

    def fingerprint(self) -> str:
        return sha256_value([sha256_file(path) for path in (self.records.path, self.folder / "selection.npz")])


def select(
    experiment: TrainedExperiment,
    backbone: Path,
    sources: Sequence[SourceFiles],
    label_scores: Mapping[str, Path],
    out: Path,
    weights: Sequence[float] = (),
) -> None:
    """`weights` has one for each source. They change no line of `samples.jsonl`, on which prefeatures rest."""
    objective = objective_of(experiment, backbone)
    left_out = Counter(max_targets=0, min_label_score=0)
    tokens: list[int] = []
    targets, screenshots, too_long = [], [], []
    by_source: list[list[int]] = [[] for _ in sources]
    own_prompts: Counter[str | None] = Counter()

    def chosen() -> Iterator[Selected]:
        for number, source in enumerate(sources):
            doubted = _doubted(label_scores.get(source.name), experiment.min_label_score)
            for whole in tqdm(IndexedJsonl(source.samples, Sample), f"Measuring {source.name}", unit="record"):
                limited = whole.limited(experiment.max_targets)
                sample = _without(limited, doubted[whole.record]) if whole.record in doubted else limited
                left_out["max_targets"] += len(whole.boxes) - len(limited.boxes)
                left_out["min_label_score"] += len(limited.boxes) - len(sample.boxes)
                if sample.boxes:
                    by_source[number].append(len(tokens))
                    tokens.append(len(objective.dialogue(sample).prompt))
                    targets.append(len(sample.boxes))
                    own_prompts[sample.system] += 1
                    screenshots.append(_lottery(sample.sha256, experiment.validation_seed))
                    if tokens[-1] > experiment.max_tokens:
                        too_long.append(f"{source.name} record {sample.record} ({tokens[-1]:,} tokens)")
                    yield Selected(number, sample)

    write_jsonl(out / "samples.jsonl", chosen())
    write_index(out / "samples.jsonl")
    if too_long:
        raise UserError(
            f"{len(too_long):,} records are longer than max_tokens ({experiment.max_tokens:,}), such as "
            f"{', '.join(too_long[:3])}. Raise max_tokens to {max(tokens):,}, or lower max_pixels or max_targets."
        )
    tickets = np.unique(screenshots)
    held_out = np.isin(screenshots, tickets[: math.ceil(experiment.validation_share * len(tickets))])
    if held_out.all():
        raise UserError("No record is left to train on: check max_targets, min_label_score and validation_share.")
    repeats = (~held_out).astype(np.int64)
    for weight, records in zip(weights, by_source, strict=False):
        training = [record for record in records if not held_out[record]]
        repeats[training] = _repeats(len(training), weight)
    weighted: dict[str, Any] = {"repeats": repeats} if any(weight != 1 for weight in weights) else {}
    np.savez(out / "selection.npz", tokens=tokens, targets=targets, held_out=held_out, **weighted)
    counts = {
        name: {"records": int(uses.sum()), "targets": int(uses @ targets)}
        for name, uses in (("training", repeats), ("validation", held_out))
    }
    # Where every record brings its own, the default is a prompt that the model will never have seen.
    is_seen = experiment.system_prompt is not None or None in own_prompts
    system_prompt = objective.system_prompt if is_seen else own_prompts.most_common(1)[0][0]
    summary = {"version": 1, **counts, "targets_left_out": left_out, "longest": max(tokens)}
    write_json(out / "selection.json", summary | {"system_prompt": system_prompt})


def _repeats(records: int, weight: float) -> NDArray[np.int64]:
    """Uses of each record, `records * weight` in all. Raising the weight takes no use away."""
    each, rest = divmod(max(1, round(records * weight)), max(1, records))
    return each + (np.random.default_rng(0).permutation(records) < rest)


def _lottery(screenshot: str, seed: int) -> int:
    """By content, so that all records of a screenshot fall on one side of the split."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{screenshot}".encode()).digest()[:7])


def _doubted(scores: Path | None, least: float | None) -> dict[int, set[int]]:
    turns = defaultdict(set)
    if scores is not None and least is not None:
        for label in iter_jsonl(scores, LabelScore):
            if label.score < least:
                turns[label.record].add(label.turn)
    return turns


def _without(sample: Sample, doubted: set[int]) -> Sample:
    turns = [replace(turn, box=None) if number in doubted else turn for number, turn in enumerate(sample.turns)]
    return replace(sample, turns=turns)
