"""Which records and targets an experiment trains on, settled on a CPU before any GPU is asked for."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from tqdm import tqdm

from groundflow.config.training import TrainedExperiment
from groundflow.data.jsonl import IndexedJsonl, iter_jsonl, write_index, write_json, write_jsonl
from groundflow.data.samples import LabelScore, Sample
from groundflow.data.sources import SourceFiles
from groundflow.errors import UserError
from groundflow.training.prompts import prompts_of
from groundflow.training.selected import Selected


def select(
    experiment: TrainedExperiment,
    backbone: Path,
    sources: Sequence[SourceFiles],
    label_scores: Mapping[str, Path],
    out: Path,
) -> None:
    prompts = prompts_of(experiment, backbone)
    left_out = Counter(max_targets=0, min_label_score=0)
    tokens, targets, screenshots, too_long = [], [], [], []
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
                    tokens.append(len(prompts.dialogue(sample).prompt))
                    targets.append(len(sample.boxes))
                    own_prompts[sample.system] += 1
                    screenshots.append(_split_hash(sample.sha256, experiment.validation_seed))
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
    hashes = np.unique(screenshots)
    held_out = np.isin(screenshots, hashes[: math.ceil(experiment.validation_share * len(hashes))])
    if held_out.all():
        raise UserError("No record is left to train on: check max_targets, min_label_score and validation_share.")
    np.savez(out / "selection.npz", tokens=tokens, targets=targets, held_out=held_out)
    counts = {
        name: {"records": int(part.sum()), "targets": int(np.array(targets)[part].sum())}
        for name, part in (("training", ~held_out), ("validation", held_out))
    }
    # Where every record brings its own, the default is a prompt that the model will never have seen.
    is_seen = experiment.system_prompt is not None or None in own_prompts
    system_prompt = prompts.system_prompt if is_seen else own_prompts.most_common(1)[0][0]
    summary = {"version": 1, **counts, "targets_left_out": left_out, "longest": max(tokens)}
    write_json(out / "selection.json", summary | {"system_prompt": system_prompt})


def _split_hash(screenshot: str, seed: int) -> int:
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
