"""A few coloured screens, and an experiment's stages called as the workflow calls them."""

import random
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw

from groundflow.cache.digests import sha256_file
from groundflow.config.training import TrainedExperiment
from groundflow.data.jsonl import write_index, write_jsonl
from groundflow.data.samples import Sample, Turn
from groundflow.data.sources import SourceFiles
from groundflow.prefeatures.extract import extract_vision
from groundflow.prefeatures.manifest import write_manifest
from groundflow.prefeatures.pool import Pool, read_shard_list
from groundflow.training.batches import BatchLoader
from groundflow.training.expected import validate
from groundflow.training.prefeatures import extract_crops, extract_language
from groundflow.training.reads import list_reads
from groundflow.training.selection import select

SIZES = [(224, 128), (128, 224), (256, 96), (224, 128)]
COLOURS = {"save": "red", "open": "green", "close": "blue"}


def colour_screen(seed):
    """An image, and each instruction's box in 0-1. Screens differ in size and in their number of targets."""
    rng = random.Random(seed)
    width, height = SIZES[seed % len(SIZES)]
    image = Image.new("RGB", (width, height), (255 - seed % 200, 255, 255))
    boxes = {}
    for name, cell in zip(list(COLOURS)[: 2 + seed % 2], rng.sample(range(6), 3), strict=False):
        col, row = cell % 3, cell // 3
        boxes[name] = box = (col / 3 + 0.03, row / 2 + 0.05, col / 3 + 0.3, row / 2 + 0.45)
        ImageDraw.Draw(image).rectangle([a * b for a, b in zip(box, (width, height) * 2, strict=True)], COLOURS[name])
    return image, boxes


def colour_source(folder, seeds=range(6)):
    (folder / "images").mkdir(parents=True, exist_ok=True)
    samples = []
    for record, seed in enumerate(seeds):
        image, boxes = colour_screen(seed)
        image.save(path := folder / "images" / f"{seed}.png")
        turns = [
            turn
            for name, box in boxes.items()
            for turn in (Turn("user", [name]), Turn("assistant", ["pyautogui.click(", ")"], box=box))
        ]
        samples.append(Sample(record, path.name, sha256_file(path), *image.size, turns))
    return source_of(samples, folder, folder / "images")


def source_of(samples, folder, images):
    write_jsonl(folder / "samples.jsonl", samples)
    write_index(folder / "samples.jsonl")
    return SourceFiles("colours", folder / "samples.jsonl", images)


def tiny_experiment(backbone, **settings):
    defaults = {"precision": "fp32", "decoder_channels": 16, "batch_size": 4, "lora_rank": 4, "learning_rate": 1e-3}
    return TrainedExperiment(backbone=str(backbone), **defaults | settings)


@dataclass
class Run:
    experiment: TrainedExperiment
    source: SourceFiles
    root: Path
    store: Path

    @property
    def backbone(self):
        return Path(self.experiment.backbone)

    def folder(self, name):
        (self.root / name).mkdir(parents=True, exist_ok=True)
        return self.root / name

    def prepare(self, shards=1):
        experiment, pool = self.experiment, Pool(self.store, self.backbone.name)
        select(experiment, self.backbone, [self.source], {}, selection := self.folder("selection"))
        if experiment.max_steps:
            list_reads(experiment, selection, self.folder("reads"))
        vision = [self.folder(f"vision{n}") for n in range(shards * experiment.stores_vision)]
        crops = [self.folder(f"crops{n}") for n in range(len(vision) * bool(experiment.augment))]
        language = [self.folder(f"language{n}") for n in range(shards * experiment.stores_language)]
        common, reads = (experiment, self.backbone), self.folder("reads")
        for shard, out in enumerate(vision):
            extract_vision(*common, [self.source], pool, shard, shards, out, [reads])
        for shard, out in enumerate(crops):
            extract_crops(*common, [self.source], selection, pool, shard, shards, out, reads)
        for shard, out in enumerate(language):
            extract_language(*common, selection, vision + crops, pool, shard, shards, out, reads)
        write_manifest(experiment, "revision", vision + crops + language, self.folder("manifest"))
        self.validate()
        return self

    def validate(self):
        folders = self.folder("selection"), self.folder("manifest"), self.store, self.folder("validation")
        validate(self.experiment, self.backbone, *folders, self.folder("reads"))

    @property
    def shards(self):
        return read_shard_list(self.store, self.folder("manifest"))

    def loader(self):
        return BatchLoader.of(self.experiment, self.backbone, self.folder("selection"), [self.source], self.shards)

    def train(self, name="model", board=None):
        from groundflow.generation.load import point_generator
        from groundflow.training.train import train

        manifest = self.folder("manifest") if self.experiment.stores_vision else None
        folders = self.folder("selection"), manifest, self.store, self.folder(name)
        train(self.experiment, self.backbone, [self.source], *folders, board=board, make_generator=point_generator)
        return self.folder(name)


def prepared_run(root, backbone, seeds=range(6), store=None, **settings):
    source = colour_source(root / "source", seeds)
    return Run(tiny_experiment(backbone, **settings), source, root, store or root / "store").prepare()
