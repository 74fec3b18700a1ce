"""A benchmark's one stage: its annotations and images become examples and questions."""

from collections.abc import Mapping
from pathlib import Path

from groundflow.config.data import BenchmarkSettings
from groundflow.data.benchmarks.annotation import Annotation
from groundflow.data.benchmarks.files import images_folder
from groundflow.data.benchmarks.read import read_annotations
from groundflow.data.boxes import check_convention
from groundflow.data.examples import Example, Question
from groundflow.data.fingerprints import Fingerprint
from groundflow.data.inspection import Inspected, inspect_images
from groundflow.data.jsonl import write_jsonl
from groundflow.errors import UserError

SHOWN = 5
# Released benchmarks have a few boxes that leave the image.
CONVENTION_TOLERANCE = 0.1


def prepare_benchmark(settings: BenchmarkSettings, need_images: bool, workers: int, memo: Path, out: Path) -> None:
    folder = images_folder(settings) or out / "images"
    annotations = read_annotations(settings, folder)
    no_boxes = {annotation.image: () for annotation in annotations.values()}
    found = {
        one.image: one for bucket in inspect_images(folder, no_boxes, "xyxy-unit", workers, memo) for one in bucket
    }
    needed = {annotation.image for annotation in annotations.values() if need_images or annotation.size is None}
    _check_images(settings, folder, {image: found[image] for image in sorted(needed)}, need_images)

    examples = [_example(id, one, found[one.image].fingerprint) for id, one in annotations.items()]
    if settings.layout == "conversations":
        pairs = zip(annotations.values(), examples, strict=True)
        boxes = [(raw.target.box, (one.width, one.height)) for raw, one in pairs if raw.target and raw.target.box]
        check_convention(boxes, settings.boxes, CONVENTION_TOLERANCE, str(settings.path))
    write_jsonl(out / "examples.jsonl", examples)
    questions = (Question(one.id, one.image, one.sha256, one.instruction) for one in examples if one.sha256)
    write_jsonl(out / "questions.jsonl", questions)
    write_jsonl(out / "fingerprints.jsonl", (one.fingerprint for one in found.values() if one.fingerprint))


def _check_images(
    settings: BenchmarkSettings, folder: Path, needed: Mapping[str, Inspected], need_images: bool
) -> None:
    if bad := [one for one in needed.values() if one.problem]:
        listed = "".join(f"\n  {folder.absolute() / one.image}: {one.problem}" for one in bad[:SHOWN])
        why = "Every example counts" if need_images else "Its annotations do not give their sizes"
        raise UserError(
            f"{len(bad):,} of the {len(needed):,} images of the benchmark {settings.path} cannot be used:{listed}\n"
            f"{why}, so supply them, or set `images` to their folder."
        )


def _example(id: str, annotation: Annotation, image: Fingerprint | None) -> Example:
    size = (image.width, image.height) if image else annotation.size
    assert size, "an image whose size is not annotated is needed"
    if annotation.size not in (None, size):
        raise UserError(
            f"Example {id!r} was annotated on {annotation.size} pixels, but {annotation.image} has {size}, so its "
            "target would be misplaced. Use the original image, or mend the annotation."
        )
    name, sha256 = (image.image, image.sha256) if image else (annotation.image, None)
    return Example(
        id, name, sha256, *size, annotation.instruction, annotation.target_in_pixels(size), annotation.groups
    )
