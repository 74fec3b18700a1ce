"""Takes in someone else's predictions."""

from pathlib import Path
from typing import Annotated

import msgspec

from groundflow.data.benchmarks.annotation import Finite
from groundflow.data.examples import Example
from groundflow.data.jsonl import iter_jsonl, write_jsonl
from groundflow.data.predictions import Prediction
from groundflow.data.stream import read_values
from groundflow.errors import UserError

ENOUGH_COORDINATES = 6  # to tell fractions of the screen from clicks in its first pixel


class _Line(msgspec.Struct):
    id: str | int
    x: Finite | None
    y: Finite | None
    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None


def import_predictions(path: Path, examples: Path, out: Path) -> None:
    ids = dict.fromkeys(example.id for example in iter_jsonl(examples, Example))
    predictions: dict[str, Prediction] = {}
    for number, value in enumerate(read_values(path)):
        place = f"Prediction {number} of {path}"
        try:
            line = msgspec.convert(value, _Line, strict=False)
        except msgspec.ValidationError as error:
            raise UserError(f"{place} needs `id`, and `x` and `y` in pixels (null for no click): {error}.") from None
        if (id := str(line.id)) not in ids:
            raise UserError(f"{place} has the unknown id {id!r}. The benchmark's ids are like {next(iter(ids))!r}.")
        if id in predictions:
            raise UserError(f"{place} repeats the id {id!r}. Keep one prediction for each example.")
        if (line.x is None) != (line.y is None):
            raise UserError(f"{place} has only one of `x` and `y`. For no click, make both null.")
        predictions[id] = Prediction(id, line.x, line.y, line.confidence)
    fractions = [0 < value < 1 for one in predictions.values() for value in (one.x, one.y) if value and value != -1]
    if len(fractions) >= ENOUGH_COORDINATES and sum(fractions) > 0.9 * len(fractions):
        raise UserError(f"The clicks in {path} lie in 0-1, but must be in pixels. Multiply them by the images' sizes.")
    write_jsonl(out / "predictions.jsonl", (predictions[id] for id in ids if id in predictions))
