"""Made-up experiments on a made-up benchmark, put through the real reading and scoring, as input for the report."""

import json
import random

import numpy as np
from PIL import Image, ImageDraw

from groundflow.config.data import BenchmarkSettings
from groundflow.config.root import Config
from groundflow.config.sweeps import expand_sweeps
from groundflow.data.benchmarks.prepare import prepare_benchmark
from groundflow.data.clicks import Click
from groundflow.data.examples import Example
from groundflow.data.jsonl import read_jsonl, write_jsonl
from groundflow.data.predictions import Prediction
from groundflow.report.inputs import Benchmark, Evaluation, Results
from groundflow.scoring.metrics import score

GROUPS = ("Dev", "Office", "CAD")


def draw_tiles(path, size, seed):
    """Full of edges, so that its pictures are at least as large as a real screenshot's."""
    rng = random.Random(seed)
    tiles = Image.frombytes("RGB", (size[0] // 24, size[1] // 24), rng.randbytes(size[0] // 24 * (size[1] // 24) * 3))
    tiles.resize(size, Image.Resampling.NEAREST).save(path)


def write_benchmark(folder, examples, screenshots, size=(640, 360), instructions=(), draw=draw_tiles):
    """In ScreenSpot-Pro's layout. Example n is on screenshot n modulo their number."""
    for part in ("annotations", "images"):
        (folder / part).mkdir(parents=True)
    for number in range(screenshots):
        draw(folder / f"images/{number}.jpg", size, number)
    rng, entries = random.Random(0), []
    for number in range(examples):
        height = rng.choice([12, 24, 40, 70])
        x, y = rng.randrange(size[0] - 80), rng.randrange(size[1] - height)
        entries.append(
            {
                "id": f"e{number}",
                "img_filename": f"{number % screenshots}.jpg",
                "img_size": size,
                "instruction": instructions[number] if number < len(instructions) else f"open item {number}",
                "bbox": [x, y, x + 80, y + height],
                "group": GROUPS[number % 3],
                "ui_type": ("text", "icon")[number % 2],
                "application": f"app {number % 5}",
            }
        )
    (folder / "annotations/examples.json").write_text(json.dumps(entries))
    return BenchmarkSettings(path=folder, layout="screenspot-pro")


def answer(example, hits, rng):
    """A click on the target's centre or half a screen away, with a mask around it."""
    if isinstance(hits, Prediction):
        return hits
    x0, y0, x1, y1 = example.target.box if example.target else (0, 0, 20, 20)
    x, y = ((x0 + x1) / 2 + (0 if hits else example.width / 2)) % example.width, (y0 + y1) / 2
    mask = Image.new("F", (256, 144))
    ImageDraw.Draw(mask).circle((x * 256 / example.width, y * 144 / example.height), 3, fill=1.0)
    return Prediction.from_click(example.id, Click(x, y, (rng.random() + hits) / 2, "region", np.asarray(mask)))


def configure(**experiments):
    """The config as the report is given it."""
    settings = {"sources": {"mine": {"path": "a.json", "images": "shots"}}, "experiments": experiments}
    return Config.model_validate(expand_sweeps(settings)).model_dump(mode="json", exclude={"resources"})


def at_random(rate, seed):
    """Hits that share of the examples. Those that one experiment finds hard, the others tend to as well."""
    rng = random.Random(seed)
    return lambda n: (n * 0.618 % 1 if rng.random() < 0.8 else rng.random()) < rate


def evaluate(folder, settings, experiments, benchmark="bench", need_images=True, config=None):
    """`experiments` has for each a function from an example's number to whether it hits, or to its prediction."""
    (read := folder / "read").mkdir(parents=True)
    prepare_benchmark(settings, need_images, 2, folder / "memo", read)
    examples, evaluations = read_jsonl(read / "examples.jsonl", Example), []
    for number, (name, hits) in enumerate(experiments.items()):
        (out := folder / str(number)).mkdir()
        rng = random.Random(number)
        write_jsonl(out / "predictions.jsonl", (answer(one, hits(n), rng) for n, one in enumerate(examples)))
        score(read / "examples.jsonl", out / "predictions.jsonl", {}, out)
        evaluations.append(Evaluation(name, benchmark, out / "predictions.jsonl", out))
    config = config or {"experiments": {name: {} for name in experiments}}
    return Results(config, benchmarks={benchmark: Benchmark(read, settings.path / "images")}, evaluations=evaluations)
