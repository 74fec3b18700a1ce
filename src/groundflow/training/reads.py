"""Which views of which records a run reads, so that one cut short by `max_steps` extracts no others."""

import json
from collections.abc import Sequence
from itertools import chain, product
from pathlib import Path

from groundflow.config.training import TrainedExperiment
from groundflow.data.jsonl import write_json
from groundflow.prefeatures.pool import SCREENSHOTS
from groundflow.training.schedule import Draw, Schedule
from groundflow.training.selected import Selection

DRAWS = "draws.json"


def list_reads(experiment: TrainedExperiment, selection: Path, out: Path, weights: Sequence[float] = ()) -> None:
    """Writes nothing for a run that reads over half of the records. Such runs share one extraction, of everything."""
    records = Selection(selection, weights)
    schedule = Schedule(experiment, records.training)
    if 2 * schedule.steps * experiment.batch_size > len(records.training):
        return
    # Only a decoder that learns alone takes statistics first.
    calibration = schedule.calibration() if experiment.freeze == "all" else []
    draws = sorted({*chain(*schedule.batches()), *calibration, *map(Draw, records.validation.tolist())})
    write_json(out / DRAWS, draws)
    write_json(out / SCREENSHOTS, sorted({records.records[draw.record].sample.sha256 for draw in draws}))


def draws_read(experiment: TrainedExperiment, selection: Selection, reads: Path | None) -> list[Draw]:
    """`reads` is the folder of `list_reads`, where there is one."""
    if reads and (reads / DRAWS).exists():
        return [Draw(*draw) for draw in json.loads((reads / DRAWS).read_bytes())]
    # Held-out records are only seen whole.
    crops = product(selection.not_held_out.tolist(), range(1, 1 + (experiment.views or 0)))
    return sorted([*map(Draw, range(len(selection.records))), *(Draw(*each) for each in crops)])
