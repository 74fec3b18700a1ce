"""A benchmark's one stage: its annotations and images, or a source's holdout, become examples and questions."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

import msgspec

from groundflow.config.data import BenchmarkSettings, spelled
from groundflow.data.benchmarks.read import Annotation, read_annotations
from groundflow.data.boxes import BadRecord, rescale, stored_size
from groundflow.data.conventions import ODD_SHARE, check_boxes
from groundflow.data.examples import Example, Question, Target
from groundflow.data.files import images_folder
from groundflow.data.fingerprints import Fingerprint
from groundflow.data.inspection import Inspected, Marked, by_name, inspect_images
from groundflow.data.jsonl import iter_jsonl, write_json, write_jsonl
from groundflow.data.placing import Frame, frame_of
from groundflow.data.samples import Sample
from groundflow.data.summary import SHOWN, list_counts
from groundflow.errors import UserError


class BenchmarkSummary(msgspec.Struct, kw_only=True):
    version: int = 1
    examples: int
    odd_boxes: list[str]
    """The examples whose box leaves the image or has no area. They count like any other."""
    dropped: dict[str, int]
    """The boxes that are no example, by reason."""

    @property
    def notes(self) -> list[str]:
        odd = f"Boxes that leave the image or have no area: {len(self.odd_boxes):,} of {self.examples:,}"
        return [
            *(f"{odd}, such as that of {id!r}. They count as released." for id in self.odd_boxes[:1]),
            *([f"Boxes that are no example: {list_counts(self.dropped)}."] if self.dropped else []),
        ]


def prepare_benchmark(
    settings: BenchmarkSettings, need_images: bool, workers: int, memo: Path, out: Path, holdout: Sequence[Path] = ()
) -> None:
    """`holdout` has the held-out samples of the settings' `source`, and their fingerprints."""
    if settings.source:
        return prepare_holdout(settings.source, holdout[0], holdout[1], out)

    def inspect(folder: Path, images: Iterable[str]) -> list[Inspected]:
        buckets = inspect_images(folder, dict.fromkeys(images, Marked()), workers, memo)
        return [one for bucket in buckets for one in bucket]

    for note in write_examples(settings, need_images, inspect, out).notes:
        print(note, file=sys.stderr)


def write_examples(
    settings: BenchmarkSettings,
    need_images: bool,
    inspect: Callable[[Path, Iterable[str]], list[Inspected]],
    out: Path,
) -> BenchmarkSummary:
    folder = images_folder(settings) or out / "images"
    annotations = read_annotations(settings, out / "images")
    found = by_name(inspect(folder, {one.image for one in annotations.by_id.values()}))
    needed = {one.image for one in annotations.by_id.values() if need_images or one.size is None}
    _check_images(settings, folder, {image: found[image] for image in sorted(needed)}, need_images)

    frames = {id: _frame(id, one, found[one.image], settings) for id, one in annotations.by_id.items()}
    if not settings.insist:
        by_file = defaultdict(list)
        for id, one in annotations.by_id.items():
            if one.values:
                by_file[one.file].append((one.convention, (one.values, frames[id].size)))
        for file, boxes in by_file.items():
            check_boxes(boxes, ODD_SHARE, str(file), strict=True)
        # Small files may show it only together.
        check_boxes(chain(*by_file.values()), ODD_SHARE, spelled(settings.path), strict=True)
    examples = [_example(id, one, frames[id], found[one.image], settings) for id, one in annotations.by_id.items()]
    return _write(examples, (one.fingerprint for one in found.values() if one.fingerprint), annotations.dropped, out)


def prepare_holdout(source: str, holdout: Path, fingerprints: Path, out: Path) -> None:
    """An example's id starts with its screenshot's digest, so that it stays when the source grows."""
    examples, places = [], Counter[str]()
    for sample in iter_jsonl(holdout, Sample):
        instruction, size = "", (sample.width, sample.height)
        for turn in sample.turns:
            if turn.role == "user":
                instruction = turn.parts[0].strip()
            elif turn.box:
                id = f"{sample.sha256[:12]}_{places[sample.sha256]}"
                places[sample.sha256] += 1
                target = Target("box", rescale(turn.box, "xyxy-unit", size, size))
                examples.append(Example(id, sample.image, sample.sha256, *size, instruction, target))
    if not examples:
        raise UserError(f"No screenshot of source {source!r} falls in its holdout. Raise its `holdout`.")
    _write(examples, iter_jsonl(fingerprints, Fingerprint), {}, out)


def _write(
    examples: list[Example], fingerprints: Iterable[Fingerprint], dropped: Mapping[str, int], out: Path
) -> BenchmarkSummary:
    write_jsonl(out / "examples.jsonl", examples)
    questions = (Question(one.id, one.image, one.sha256, one.instruction) for one in examples if one.sha256)
    write_jsonl(out / "questions.jsonl", questions)
    write_jsonl(out / "fingerprints.jsonl", fingerprints)
    odd = [one.id for one in examples if one.has_odd_box]
    summary = BenchmarkSummary(examples=len(examples), odd_boxes=odd, dropped=dict(dropped))
    write_json(out / "summary.json", summary)
    return summary


def _check_images(
    settings: BenchmarkSettings, folder: Path, needed: Mapping[str, Inspected], need_images: bool
) -> None:
    if bad := [one for one in needed.values() if one.problem]:
        listed = "".join(f"\n  {folder.absolute() / one.image}: {one.problem}" for one in bad[:SHOWN])
        why = "Every example counts" if need_images else "Its annotations do not give their sizes"
        raise UserError(
            f"{len(bad):,} of the {len(needed):,} images of {spelled(settings.path)} cannot be used:{listed}\n"
            f"{why}, so supply them, or set `images` to their folder."
        )


def _frame(id: str, annotation: Annotation, found: Inspected, settings: BenchmarkSettings) -> Frame:
    if not found.fingerprint:
        assert annotation.size, "an image whose size is not annotated is needed"
        return Frame(annotation.size, annotation.convention)
    if not annotation.values and not annotation.shape:  # nothing was drawn, in any frame
        settings = settings.model_copy(update={"exif_frame": settings.exif_frame or "upright"})
    try:
        return frame_of(found, annotation.size, annotation.convention, settings)
    except BadRecord as error:
        raise UserError(f"Example {id!r} has the {error}. Use the original image, or correct the annotation.") from None


def _example(id: str, annotation: Annotation, frame: Frame, found: Inspected, settings: BenchmarkSettings) -> Example:
    target = annotation.shape
    try:
        if annotation.values:
            target = Target("box", frame.box_in_pixels(annotation.values, settings.point_radius))
        elif target and target.box:
            corners = [frame.point_in_pixels(corner) for corner in target.polygon]
            target = Target.of_polygon(corners)
    except BadRecord as error:
        raise UserError(f"Example {id!r} cannot be scored: {error}. Correct or remove it.") from None
    image = found.fingerprint
    name, sha256 = (image.image, image.sha256) if image else (annotation.image, None)
    size = stored_size(frame.size, frame.orientation)
    return Example(id, name, sha256, *size, annotation.instruction, target, annotation.groups)
