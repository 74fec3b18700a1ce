"""Ask a frozen model a yes/no question about a screenshot or a screen recording. It prints a line of JSON with the
probabilities `yes` and `no`, scaled to sum to 1. If `share` is low, the model wanted to say something else."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from groundflow.cli.options import check_model_input
from groundflow.errors import UserError

if TYPE_CHECKING:
    from groundflow.probing.passes import View


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a vision-language model: a Hub name or a folder")
    parser.add_argument("file", type=Path, metavar="FILE", help="a screenshot or a video")
    parser.add_argument("question", metavar="QUESTION", help='in quotes, such as "Is a dialog open?"')
    parser.add_argument("--start", type=float, metavar="S", help="where the clip starts, in seconds (default: 0)")
    parser.add_argument("--end", type=float, metavar="S", help="where it ends (default: the end of the video)")
    parser.add_argument(
        "--max-pixels", type=int, metavar="N", help="scale larger images down to this (default: the model's own)"
    )


def run(args: argparse.Namespace) -> None:
    check_model_input([args.question], args.max_pixels)
    view = _read(args.file, args.start, args.end)

    from groundflow.probing.prober import Prober

    answers = Prober(args.model, max_pixels=args.max_pixels).ask([view], [args.question])
    print(json.dumps({name: float(values[0]) for name, values in answers._asdict().items()}))


def _read(path: Path, start: float | None, end: float | None) -> "View":
    from groundflow.data.images import open_image

    if _is_still(path):
        if start is not None or end is not None:
            raise UserError(f"{path} is a still image: --start and --end are for videos.")
        return open_image(path)

    from groundflow.probing.clips import MIN_FRAMES, cut_video

    clip = cut_video(path, start or 0.0, end)
    if clip is None:
        raise UserError(f"{path} has no clip from {start or 0:g} s: it ends before, or has under {MIN_FRAMES} frames.")
    return clip


def _is_still(path: Path) -> bool:
    """By content. An animated GIF is a recording."""
    from PIL import Image, UnidentifiedImageError

    from groundflow.data.images import FORMATS

    try:
        with Image.open(path, formats=FORMATS) as image:
            return not (image.format == "GIF" and getattr(image, "is_animated", False))
    except Image.DecompressionBombError:
        return True  # `open_image` words the refusal.
    except UnidentifiedImageError:
        return False
