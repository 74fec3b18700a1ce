"""Takes in someone else's predictions."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

from groundflow.config.data import Convention, Coordinates, PredictionsSettings, spelled
from groundflow.data.advice import list_fields, suggest_fields
from groundflow.data.boxes import BadRecord, extent
from groundflow.data.conventions import ODD_SHARE, contradiction
from groundflow.data.examples import Example
from groundflow.data.fields import PREDICTED, Finder, Name, Row, are_finite, has_prediction, number, numbers
from groundflow.data.files import annotation_files, log_other_places, log_repeats, merged_files
from groundflow.data.jsonl import iter_jsonl, write_jsonl
from groundflow.data.predictions import Prediction
from groundflow.data.readers.rows import row_batches
from groundflow.errors import UserError

USUAL: dict[str, Sequence[Name]] = {
    "id": ("id",),
    "point": (*PREDICTED, ["x", "y"]),
    "confidence": ("confidence",),
    "image": ("img_path", "img_filename", "image_path", "image", "file_name"),
    "instruction": ("prompt_to_evaluate", "instruction"),
}
SPACES: dict[Coordinates, Convention] = {
    "pixels": "xyxy-pixels",
    "fractions": "xyxy-unit",
    "thousandths": "xyxy-1000",
    "percent": "xywh-percent",
}


def import_predictions(settings: PredictionsSettings, examples: Path, out: Path) -> None:
    known = {example.id: example for example in iter_jsonl(examples, Example)}
    written = _read(settings, known)
    if not settings.insist:
        _check_coordinates(settings, list(written.values()), known)
    space = SPACES[settings.coordinates]
    write_jsonl(out / "predictions.jsonl", (_in_pixels(written[id], known[id], space) for id in known if id in written))


def _read(settings: PredictionsSettings, known: Mapping[str, Example]) -> dict[str, Prediction]:
    """By id, with the numbers as the file wrote them."""
    log_other_places(settings.path)
    files, repeats = annotation_files(settings.path), Counter[Path]()
    merged = merged_files(files)
    written: dict[str, Prediction] = {}
    by_question = defaultdict(list)
    for example in known.values():
        by_question[PurePosixPath(example.image).name, example.instruction.strip()].append(example)
    for file, place, row, finder in _rows(sorted(files, key=merged.__contains__), settings):
        try:
            if finder.has(row, "id") and not {"image", "instruction"} & finder.given.keys():
                id = str(finder.find(row, "id"))
                if id not in known and id.removesuffix(".0") in known:  # a table has made a float of it
                    id = id.removesuffix(".0")
            else:
                id = _id_of_question(row, finder, by_question, written)
            if id not in known:
                raise BadRecord(f"it has the unknown id {id!r}. The benchmark's ids are like {next(iter(known))!r}")
            prediction = _prediction(id, row, finder)
            if file in merged and written.get(id) == prediction:
                repeats[file] += 1
            elif id in written:
                raise BadRecord(f"it repeats the id {id!r}. Keep one prediction for each example")
            written[id] = prediction
        except BadRecord as error:
            raise UserError(f"Cannot use {place}: {error}.") from None
    for file, count in repeats.items():
        log_repeats(file, count)
    if not written:
        raise UserError(f"{spelled(settings.path)} holds no predictions. Check that the evaluator finished writing it.")
    return written


def _rows(files: list[Path], settings: PredictionsSettings) -> Iterator[tuple[Path, str, Row, Finder]]:
    for file in files:
        finder, click = Finder(settings.fields, USUAL), "with `x` and `y` or with `pred`"
        rows = list(chain.from_iterable(row_batches(file, finder.columns)))
        if any(has_prediction(row) and "x" in row for row in rows):
            # `x` and `y` were copied from the annotations, so they are no click even in a row that lacks one.
            finder, click = Finder(settings.fields, USUAL | {"point": PREDICTED}), "with `pred`"
        for at, row in enumerate(rows):
            place = f"prediction {at} of {file}"
            named = isinstance(row, dict) and (finder.has(row, "id") or finder.has(row, "image"))
            if not (named and finder.has(row, "point") and all(finder.has(row, part) for part in finder.given)):
                raise UserError(
                    f"Cannot use {place}: it needs `id`, {click} (null for no click). "
                    f"{list_fields(row)}{suggest_fields(row, finder, ('id', 'point'))}"
                )
            yield file, place, row, finder


def _id_of_question(
    row: Row, finder: Finder, by_question: Mapping[Any, list[Example]], taken: Mapping[str, Any]
) -> str:
    """Some evaluators log no id. Examples with the same image and instruction are taken in order."""
    image, instruction = str(finder.find(row, "image")).replace("\\", "/"), str(finder.find(row, "instruction")).strip()
    alike = by_question.get((PurePosixPath(image).name, instruction), [])
    same = [one for one in alike if f"/{image}".endswith(f"/{one.image}")]
    if not same and len({one.image for one in alike}) != 1:
        raise BadRecord(
            f"it has no `id`, and its image {image!r} and instruction {instruction[:80]!r} name no one example"
        )
    return next((one.id for one in same or alike if one.id not in taken), (same or alike)[0].id)


def _prediction(id: str, row: Row, finder: Finder) -> Prediction:
    point = numbers(finder.find(row, "point"), "click") or [None, None]
    if point.count(None) == 1 and len(point) == 2:
        raise BadRecord("it has only one of `x` and `y`. For no click, make both null")
    if len(point) != 2 or not (point == [None, None] or are_finite(point)):
        raise BadRecord(f"its click {point[:5]} is not two finite numbers, or null for no click")
    confidence = number(finder.find(row, "confidence"), "confidence")
    if confidence is not None and not 0 <= confidence <= 1:
        raise BadRecord(f"its confidence, {confidence}, is not from 0 to 1")
    x, y, confidence = (None if value is None else float(value) for value in (*point, confidence))
    return Prediction(id, x, y, confidence)


def _in_pixels(written: Prediction, example: Example, space: Convention) -> Prediction:
    if written.x is None or written.y is None or space == "xyxy-pixels":
        return written
    width, height = extent(space, (example.width, example.height))
    x, y = written.x * example.width / width, written.y * example.height / height
    return Prediction(written.id, x, y, written.confidence)


def _check_coordinates(settings: PredictionsSettings, written: list[Prediction], known: Mapping[str, Example]) -> None:
    # Two negative numbers are a refusal.
    clicks = [one for one in written if one.x is not None and one.y is not None and max(one.x, one.y) >= 0]

    def hits_in(space: Convention) -> int:
        moved = ((known[one.id].target, _in_pixels(one, known[one.id], space)) for one in clicks)
        return sum(bool(target and target.hit(click.x, click.y)) for target, click in moved)

    hits, declared = {space: hits_in(space) for space in SPACES.values()}, SPACES[settings.coordinates]
    others = sorted((space for space in hits if hits[space] >= hits[declared]), key=lambda space: -hits[space])
    placed = [((one.x or 0, one.y or 0), (known[one.id].width, known[one.id].height)) for one in clicks]
    if found := contradiction(placed, declared, ODD_SHARE, others):
        evidence, fitting = found.evidence, sorted(found.fitting, key=others.index)
    elif hits[others[0]] >= max(3 * hits[declared] + 3, len(clicks) / 4):
        # On screens of about 1000 pixels, nothing else tells pixels from thousandths.
        evidence = f"{hits[declared]:,} of {len(clicks):,} hit, and in other coordinates {hits[others[0]]:,} would"
        fitting = others
    else:
        return
    remedy = "No other coordinates fit: check that they are of the original screenshots, and not of resized ones."
    if fitting:
        name = next(name for name, space in SPACES.items() if space == fitting[0])
        path = json.dumps(settings.model_dump(mode="json")["path"], ensure_ascii=False)
        remedy = f"They fit `coordinates: {name}`. Under `predictions`, write `{{path: {path}, coordinates: {name}}}`."
    raise UserError(
        f"The clicks in {spelled(settings.path)} contradict `coordinates: {settings.coordinates}`: {evidence}. "
        f"{remedy} If they are right as they are, set `insist: true`."
    )
