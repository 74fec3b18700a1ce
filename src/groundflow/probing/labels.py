"""Scores every label of a training source, in shards that resume after a kill."""

from pathlib import Path

import msgspec
from tqdm import tqdm

from groundflow.cache.files import write_atomically
from groundflow.config.probing import ProberSettings
from groundflow.data.jsonl import IndexedJsonl
from groundflow.data.samples import LabelScore, Sample
from groundflow.data.sources import SourceFiles
from groundflow.probing.doubts import LABELS, labels_of
from groundflow.probing.judge import Judge
from groundflow.probing.views import Spot

# Shards are made of whole chunks, so that neither their number nor a kill changes what is batched together.
CHUNK_RECORDS = 16


def screen_labels(
    settings: ProberSettings, model: Path, source: SourceFiles, shard: int, shards: int, out: Path
) -> None:
    judge, samples = Judge(settings, model), IndexedJsonl(source.samples, Sample)
    starts = range(0, len(samples), CHUNK_RECORDS)[shard::shards]
    progress = out / "progress.json"
    done, size = msgspec.json.decode(progress.read_bytes()) if progress.exists() else (0, 0)
    with (out / LABELS).open("ab") as file:
        file.truncate(size)
        for start in tqdm(starts[done:], f"Screening {source.name}", len(starts), initial=done, unit="chunk"):
            chunk = [samples[number] for number in range(start, min(start + CHUNK_RECORDS, len(samples)))]
            size += file.write(msgspec.json.Encoder().encode_lines(_scores(judge, chunk, source.images)))
            file.flush()
            done += 1
            write_atomically(progress, msgspec.json.encode((done, size)))
    progress.unlink(missing_ok=True)


def _scores(judge: Judge, samples: list[Sample], images: Path) -> list[LabelScore]:
    places, spots = [], []
    for sample in samples:
        for turn, (instruction, (x0, y0, x1, y1)) in labels_of(sample).items():
            middle = (x0 + x1) / 2 * sample.width, (y0 + y1) / 2 * sample.height
            places.append((sample.record, turn))
            spots.append(Spot(images / sample.image, sample.sha256, *middle, instruction))
    return [LabelScore(*place, score) for place, score in zip(places, judge.spot_scores(spots), strict=True)]
