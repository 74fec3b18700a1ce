"""Print where a Seg2Click model clicks, as in: groundflow predict results/models/demo shot.png "Save". There is one
line of JSON for each screenshot and instruction, with the click in pixels. For many questions, use --jsonl."""

import argparse
import json
import os
import sys
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from groundflow.cli.model_options import add_model_options, check_model_options, load_predictor, load_recent, zooms
from groundflow.cli.options import check_model_input
from groundflow.data.clicks import Click
from groundflow.data.images import open_image
from groundflow.errors import UserError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".ppm")
ROW = '{"image": "shot.png", "instruction": "Save"}'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL (SCREENSHOT... INSTRUCTION... | --jsonl FILE) [options]"
    add_model_options(parser)
    words = parser.add_argument(
        "words",
        nargs="+",
        default=[],
        metavar="SCREENSHOT, INSTRUCTION",
        help="the screenshots first, and then the instructions",
    )
    words.required = False  # With nargs="*", no option could stand between MODEL and these.
    parser.add_argument(
        "--jsonl", metavar="FILE", help=f"read lines such as {ROW} from a file, or from standard input for -"
    )
    parser.add_argument(
        "--overlay",
        type=Path,
        metavar="FILE",
        help="save a copy of the screenshot with the masks and clicks drawn on it",
    )


def run(args: argparse.Namespace) -> int:
    check_model_options(args)
    if args.jsonl is None:
        return _answer_words(args)
    if args.words or args.overlay:
        raise UserError(
            "With --jsonl, the screenshots and instructions come from the file. Give no others, and no --overlay."
        )
    with nullcontext(sys.stdin.buffer) if args.jsonl == "-" else Path(args.jsonl).open("rb") as lines:
        return _answer_lines(args, lines)


def _answer_words(args: argparse.Namespace) -> int:
    from groundflow.report.overlay import check_destination, draw_clicks

    screenshots, instructions = _split(args.words)
    check_model_input(instructions, None)
    for screenshot in screenshots:
        open_image(screenshot)
    if args.overlay:
        if len(screenshots) > 1:
            raise UserError("--overlay takes one screenshot. Run the command once for each.")
        check_destination(args.overlay, Path(screenshots[0]))
    predictor = load_predictor(args)

    from groundflow.grounders.zoom import Zoom

    for screenshot in screenshots:
        image = open_image(screenshot)
        clicks = (Zoom(predictor, args.zoom_size) if zooms(args) else predictor).ground(image, instructions)
        _print_clicks({"image": screenshot}, instructions, clicks)
        if args.overlay:
            draw_clicks(image, clicks).save(args.overlay)
    return 0


def _split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The screenshots and the instructions. A misspelt file's name must not pass for an instruction."""
    is_image = [True, *(_is_image(word, last=number == len(words)) for number, word in enumerate(words[1:], 2))]
    if all(is_image) or is_image != sorted(is_image, reverse=True):
        raise UserError(
            'Name the screenshots, and then the instructions, as in: a.png b.png "Save". '
            "For an instruction that is an image's name, or for other instructions on each screenshot, use --jsonl."
        )
    return list(words[: sum(is_image)]), list(words[sum(is_image) :])


def _is_image(word: str, last: bool) -> bool:
    if not word.lower().endswith(IMAGE_SUFFIXES):
        return False
    return os.path.isfile(word) or not (last or " " in word)  # noqa: PTH113, as Path fails on a long instruction.


def _answer_lines(args: argparse.Namespace, lines: Iterable[bytes]) -> int:
    """Each line is answered as it comes. A faulty one gets a line with `error`, and the others go on."""
    recent, faults = None, 0
    for number, line in enumerate(lines, 1):
        if not line.removeprefix(BOM_UTF8).strip():
            continue
        # The model is loaded at the first sound line, and a fault in it ends the run.
        row = _row(line, Path(args.jsonl).parent)
        if not row.error:
            recent = recent or load_recent(args, keep=1)
            try:
                _print_clicks(row.names, row.instructions, recent.clicks(row.file, row.instructions)[0])
            except UserError as error:
                row.error = str(error)
        if row.error:
            faults += 1
            _print({**row.names, "line": number, "error": row.error})
            print(f"groundflow: line {number}: {row.error}", file=sys.stderr)
    return int(faults > 0)


@dataclass
class Row:
    names: dict[str, Any] = field(default_factory=dict)
    """Its `id` and `image`, which its answers repeat."""
    instructions: list[str] = field(default_factory=list)
    file: bytes = b""
    error: str = ""


def _row(line: bytes, folder: Path) -> Row:
    """A relative path starts beside the JSONL file, or else at the working directory."""
    row = Row()
    try:
        given = json.loads(line)
        row.names = {key: given[key] for key in ("id", "image") if key in given}
        row.instructions = msgspec.convert(given.get("instructions") or [given["instruction"]], list[str])
        check_model_input(row.instructions, None)
        path = Path(given["image"]).expanduser()
        row.file = (folder / path if (folder / path).exists() else path).read_bytes()
    except (UserError, OSError) as error:
        row.error = str(error)
    except (ValueError, LookupError, TypeError, AttributeError):
        row.error = f"It is not UTF-8 JSON like {ROW}, or the same with a list of `instructions`."
    return row


def _print_clicks(names: dict[str, Any], instructions: Sequence[str], clicks: Sequence[Click]) -> None:
    for instruction, click in zip(instructions, clicks, strict=True):
        answer = {"x": click.x, "y": click.y, "confidence": click.confidence, "method": click.method}
        _print({**names, "instruction": instruction, **answer})


def _print(line: dict[str, Any]) -> None:
    print(json.dumps(line, ensure_ascii=False).encode(errors="backslashreplace").decode(), flush=True)
