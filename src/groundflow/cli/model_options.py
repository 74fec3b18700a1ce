"""What `predict` and `serve` share: a Seg2Click model, and how it is run."""

import argparse
import gc
import sys
from typing import TYPE_CHECKING

from groundflow.cli.options import check_model_input
from groundflow.config.base import MIN_ZOOM_SIZE
from groundflow.errors import UserError

if TYPE_CHECKING:
    from groundflow.seg2click.predictor import Predictor
    from groundflow.serving.recent import RecentScreenshots


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a Seg2Click model: results/models/NAME, a folder or a Hub name")
    parser.add_argument("--zoom", action="store_true", help="predict again on a crop around the first click")
    parser.add_argument(
        "--zoom-size", type=int, metavar="N", help="the crop's side, in pixels (default: 40%% of the shorter side)"
    )
    parser.add_argument(
        "--system-prompt",
        metavar="TEXT",
        help="needed for a model that does not record its own, such as Seg2Click's released ones",
    )
    parser.add_argument(
        "--max-pixels", type=int, metavar="N", help="scale larger screenshots down to this (default: the model's own)"
    )
    parser.add_argument(
        "--precision",
        choices=["auto", "bf16", "fp32"],
        default="auto",
        help="the backbone's number format (default: auto, which is bf16 if the device has it)",
    )


def check_model_options(args: argparse.Namespace) -> None:
    check_model_input([], args.max_pixels)
    if args.zoom_size is not None and args.zoom_size < MIN_ZOOM_SIZE:
        raise UserError(f"--zoom-size must be at least {MIN_ZOOM_SIZE}.")


def zooms(args: argparse.Namespace) -> bool:
    """A size alone asks for a zoom."""
    return args.zoom or args.zoom_size is not None


def load_predictor(args: argparse.Namespace) -> "Predictor":
    # The imports make a million objects that all stay alive, and looking for garbage among them takes seconds.
    gc.disable()
    try:
        _import_transformers()
        from groundflow.seg2click.predictor import Predictor

        return Predictor.from_pretrained(
            args.model, system_prompt=args.system_prompt, max_pixels=args.max_pixels, precision=args.precision
        )
    finally:
        gc.freeze()
        gc.enable()


def _import_transformers() -> None:
    """Without the detection losses and image transforms that it would import from these two, if it found them."""
    if not sys.modules.keys() & {"transformers", "scipy", "torchvision"}:
        sys.modules.update(scipy=None, torchvision=None)  # type: ignore[call-overload]
        import transformers.modeling_utils  # noqa: F401

        del sys.modules["scipy"]  # The click rule needs a small part of it.


def load_recent(args: argparse.Namespace, keep: int) -> "RecentScreenshots":
    predictor = load_predictor(args)

    from groundflow.serving.recent import RecentScreenshots

    return RecentScreenshots(predictor, keep, zooms(args), args.zoom_size)
