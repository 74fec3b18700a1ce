"""Print where a Seg2Click model clicks, as one line of JSON for each instruction, in pixels of the screenshot."""

import argparse
import json
from pathlib import Path

from groundflow.cli.options import check_model_input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a checkpoint: a folder such as results/models/NAME, or a Hub name"
    )
    parser.add_argument("screenshot", type=Path, metavar="SCREENSHOT")
    parser.add_argument("instructions", nargs="+", metavar="INSTRUCTION", help="the screenshot is encoded once for all")
    parser.add_argument("--overlay", type=Path, metavar="FILE", help="save the screenshot with masks and clicks on it")
    parser.add_argument("--system-prompt", metavar="TEXT", help="required where the checkpoint records none")
    parser.add_argument("--max-pixels", type=int, metavar="N", help="pixel budget; by default the checkpoint's own")


def run(args: argparse.Namespace) -> None:
    from groundflow.data.images import open_image
    from groundflow.report.overlay import check_destination, draw_clicks

    check_model_input(args.instructions, args.max_pixels)
    image = open_image(args.screenshot)
    if args.overlay:
        check_destination(args.overlay, args.screenshot)

    from groundflow.seg2click.predictor import Predictor

    predictor = Predictor.from_pretrained(args.model, system_prompt=args.system_prompt, max_pixels=args.max_pixels)
    clicks = predictor.ground(image, args.instructions)
    for instruction, click in zip(args.instructions, clicks, strict=True):
        answer = {"x": click.x, "y": click.y, "confidence": click.confidence, "method": click.method}
        print(json.dumps({"instruction": instruction, **answer}, ensure_ascii=False))
    if args.overlay:
        draw_clicks(image, clicks).save(args.overlay)
