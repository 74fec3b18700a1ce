"""The examples that the page shows, and which of them get a picture where not all fit."""

import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import zip_longest
from typing import TypeVar

import msgspec

from groundflow.data.examples import Example
from groundflow.data.jsonl import iter_jsonl
from groundflow.data.predictions import Prediction
from groundflow.probing.results import Verdict
from groundflow.report.rankings import Ranking
from groundflow.report.scenes import Answer, PagePictures, PictureRequest, Scene
from groundflow.report.tables import CROSS

T = TypeVar("T")

LIST_BYTES = 4_000_000
MOST_LISTED = 20_000
MOST_PICTURED = 1500
FINDINGS_SHOWN = 4


class Gallery(msgspec.Struct):
    """One benchmark's part of the page's data."""

    name: str
    experiments: list[str]
    """In the order of each scene's answers."""
    examples: int
    categories: list[str]
    scenes: list[Scene]
    findings: list[list[int]]
    """For each experiment, the scenes on which the prober disagrees with the box, likely label errors first."""


def build_galleries(rankings: list[Ranking], pictures: PagePictures, budget: int) -> list[Gallery]:
    built = [_gallery(ranking, LIST_BYTES // len(rankings)) for ranking in rankings]
    requests = list(_take_turns(requests for _, requests in built))
    pictures.add_pictures(requests[:MOST_PICTURED], budget, "Picturing examples")
    return [gallery for gallery, _ in built]


def _gallery(ranking: Ranking, budget: int) -> tuple[Gallery, list[PictureRequest]]:
    entries = ranking.entries
    verdicts = [{verdict.id: verdict for verdict in entry.verdicts} for entry in entries]
    findings = [[verdict.id for verdict in entry.verdicts if verdict.finding][:FINDINGS_SHOWN] for entry in entries]
    order = _order(ranking, {id for ids in findings for id in ids})[:MOST_LISTED]
    listed = {ranking.examples[number].id for number in order}
    predictions = [
        {line.id: line for line in iter_jsonl(entry.files.predictions, Prediction) if line.id in listed}
        for entry in entries
    ]
    categories: dict[str, int] = {}
    scenes: list[Scene] = []
    requests, places = [], {}
    for number in order:
        example = ranking.examples[number]
        lines = [lines.get(example.id, Prediction(example.id, None, None)) for lines in predictions]
        scene = _scene(example)
        scene.categories = [categories.setdefault(name, len(categories)) for name in _categories(example)]
        scene.answers = [
            _answer(line, entry.outcomes[number].hit, judged.get(example.id))
            for line, entry, judged in zip(lines, entries, verdicts, strict=True)
        ]
        if (budget := budget - len(msgspec.json.encode(scene))) < 0:
            break
        places[example.id] = len(scenes)
        scenes.append(scene)
        if ranking.files.images and example.sha256:
            requests.append(PictureRequest(scene, ranking.files.images / example.image, lines))
    names = [entry.name for entry in entries]
    found = [[places[id] for id in ids if id in places] for ids in findings]
    return Gallery(ranking.name, names, len(ranking.examples), list(categories), scenes, found), requests


def _order(ranking: Ranking, first: set[str]) -> list[int]:
    """A seeded shuffle in which every kind of example comes up in turn, so that no filter is left without pictures."""
    numbers = list(range(len(ranking.examples)))
    random.Random(0).shuffle(numbers)
    kinds: dict[Hashable, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number in numbers:
        hits = [entry.outcomes[number].hit for entry in ranking.entries]
        category = tuple(_categories(ranking.examples[number])[:1])
        kinds[hits[0], len(set(hits))][category].append(number)
    order = _take_turns(_take_turns(categories.values()) for categories in kinds.values())
    return sorted(order, key=lambda number: ranking.examples[number].id not in first)


def _take_turns(queues: Iterable[Iterable[T]]) -> Iterator[T]:
    return (item for turn in zip_longest(*queues) for item in turn if item is not None)


def _categories(example: Example) -> list[str]:
    return [f"{table}: {row}" for table, rows in example.groups.items() if CROSS not in table for row in rows]


def _scene(example: Example) -> Scene:
    scene = Scene(example.instruction, f"{example.id} · {example.image}", (example.width, example.height))
    if target := example.target:
        scene.refusal, scene.polygon = target.kind == "refusal", target.polygon
        if target.box:
            x0, y0, x1, y1 = (round(edge, 1) for edge in target.box)
            scene.boxes = [(x0, y0, x1, y1)]
    return scene


def _answer(line: Prediction, hit: bool | None, verdict: Verdict | None) -> Answer:
    note = None
    if verdict:
        note = f"prober: {verdict.finding or ('accepted' if verdict.accepted else 'rejected')} ({verdict.score:.2f})"
    return Answer(
        line.x and round(line.x, 1),
        line.y and round(line.y, 1),
        hit,
        line.confidence and round(line.confidence, 2),
        note,
    )
