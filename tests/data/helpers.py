"""Small sources and benchmarks, and the stages run in a row."""

import json
from random import Random

from PIL import Image

from groundflow.config.data import BenchmarkSettings, SourceSettings
from groundflow.data.benchmarks.prepare import prepare_benchmark
from groundflow.data.convert import convert, index_records
from groundflow.data.examples import Example
from groundflow.data.files import annotation_files, images_folder
from groundflow.data.finish import finish_source
from groundflow.data.jsonl import read_jsonl
from groundflow.data.verify import verify_images

BOX = [0.1, 0.2, 0.5, 0.6]


def save_noise(path, size=(200, 100)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.frombytes("RGB", size, Random(path.name).randbytes(3 * size[0] * size[1])).save(path)
    return path


def save_turned(path, orientation):
    """Its stored pixels are black, but for a white box at [16, 8, 48, 24]."""
    image, exif = Image.new("RGB", (160, 80)), Image.Exif()
    image.paste("white", (16, 8, 48, 24))
    exif[0x112] = orientation
    image.save(path, exif=exif, quality=100)
    return path


def exchange(instruction="open", box=BOX, reply="pyautogui.click(x=0.3, y=0.4)", **fields):
    return [{"from": "human", "value": instruction}, {"from": "gpt", "value": reply, "bbox_gt": box, **fields}]


def record(image="a.png", instruction="<image> open", **fields):
    return {"image": image, "conversations": exchange(instruction, **fields)}


def load(path):
    text = path.read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()] if path.suffix == ".jsonl" else json.loads(text)


def run_source(root, records, **settings):
    """Takes `records` and the images in `root/images` through every stage, and returns the folder of results."""
    source = SourceSettings(**{"path": root / "raw.json", "images": root / "images", **settings})
    if records is not None:
        source.path.write_text(json.dumps(records))
    out = root / "out"
    shards = [out / f"shard-{shard}" for shard in range(source.shards)]
    for folder in shards:
        folder.mkdir(parents=True, exist_ok=True)
    lines, index = out / "records.jsonl", out / "records.jsonl.idx"
    convert(annotation_files(source.path), source.layout, source.fields, source.boxes, out)
    index_records(lines, source.expected_records, "mine", out)
    images, options = images_folder(source) or out / "images", (bool(source.point_radius), source.insist)
    for shard, folder in enumerate(shards):
        verify_images(lines, index, images, source.boxes, shard, len(shards), 2, root / "memo", folder, *options)
    finish_source("mine", source, lines, index, out / "files.json", shards, out)
    return out


def run_benchmark(out, path, layout=None, need_images=True, **settings):
    out.mkdir(exist_ok=True)
    prepare_benchmark(BenchmarkSettings(path=path, layout=layout, **settings), need_images, 2, out / "memo", out)
    return read_jsonl(out / "examples.jsonl", Example)
