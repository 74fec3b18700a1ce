"""The examples that the page shows, and which of them get a picture where not all fit."""

import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import zip_longest

import msgspec

from groundflow.data.examples import Example
from groundflow.data.predictions import Prediction
from groundflow.probing.results import Verdict
from groundflow.report.rankings import Ranking
from groundflow.report.runs import Run, read_predictions
from groundflow.report.scenes import Answer, PagePictures, PictureRequest, Scene
from groundflow.report.tables import CROSS
from groundflow.scoring.misses import Miss

LIST_BYTES = 4_000_000
MOST_LISTED = 20_000
MOST_PICTURED = 1500
MOST_PICTURED_ANSWERS = 3600
"""Each has a mask and a close-up to encode, so this bounds the time that a large sweep takes."""
MOST_DETAILED = 12
LEAST_ANSWER_BYTES = 20
FINDINGS_SHOWN = 4
MISSES = list(Miss)


class Gallery(msgspec.Struct):
    """One benchmark's part of the page's data."""

    name: str
    experiments: list[str]
    """In the order of each scene's answers."""
    detailed: list[str]
    """The experiments whose masks, and close-ups of whose clicks, are in the page."""
    examples: int
    missed: int
    """By the first experiment."""
    categories: list[str]
    misses: list[Miss]
    scenes: list[Scene]
    findings: dict[str, list[int]]
    """By experiment, the scenes on which the prober disagrees with the box, likely label errors first."""


def build_galleries(rankings: list[Ranking], pictures: PagePictures, budget: int) -> list[Gallery]:
    built = [_gallery(ranking, LIST_BYTES // len(rankings)) for ranking in rankings]
    requests = list(_take_turns(requests for _, requests in built))
    answers = max((len(gallery.detailed) for gallery, _ in built), default=1)
    pictures.add_pictures(
        requests[: min(MOST_PICTURED, MOST_PICTURED_ANSWERS // answers)], budget, "Picturing examples"
    )
    return [gallery for gallery, _ in built]


def _gallery(ranking: Ranking, budget: int) -> tuple[Gallery, list[PictureRequest]]:
    runs, detailed = [run for group in ranking.groups for run in group.runs], _detailed(ranking)
    verdicts = [{verdict.id: verdict for verdict in run.verdicts} for run in runs]
    findings = {run.name: [each.id for each in run.verdicts if each.finding][:FINDINGS_SHOWN] for run in detailed}
    most = min(MOST_LISTED, budget // (LEAST_ANSWER_BYTES * len(runs)))
    order = _order(ranking, {id for ids in findings.values() for id in ids})[:most]
    predictions = [read_predictions(run.files.predictions, [ranking.examples[n] for n in order]) for run in runs]
    categories: dict[str, int] = {}
    scenes: list[Scene] = []
    requests, places = [], {}
    for place, number in enumerate(order):
        example = ranking.examples[number]
        lines = [lines[place] or Prediction(example.id, None, None) for lines in predictions]
        scene = _scene(example)
        scene.categories = [categories.setdefault(name, len(categories)) for name in _categories(example)]
        scene.answers = [
            _answer(line, run.outcomes[number].hit, run.misses[number], judged.get(example.id))
            for line, run, judged in zip(lines, runs, verdicts, strict=True)
        ]
        if (budget := budget - len(msgspec.json.encode(scene))) < 0:
            break
        places[example.id] = place
        scenes.append(scene)
        if ranking.files.images and example.sha256:
            shown = {n: line for n, line in enumerate(lines) if runs[n] in detailed}
            requests.append(PictureRequest(scene, ranking.files.images / example.image, shown))
    gallery = Gallery(
        name=ranking.name,
        experiments=[run.name for run in runs],
        detailed=[run.name for run in detailed],
        examples=len(ranking.examples),
        missed=sum(map(bool, runs[0].misses)),
        categories=list(categories),
        misses=MISSES,
        scenes=scenes,
        findings={name: [places[id] for id in ids if id in places] for name, ids in findings.items()},
    )
    return gallery, requests


def _detailed(ranking: Ranking) -> list[Run]:
    """One run of each group before a second of any. The last group is among them, as the one most in need of a look."""
    best, *others = ranking.groups
    groups = [best, *others[-1:], *others[:-1]]
    return list(_take_turns(group.runs for group in groups))[:MOST_DETAILED]


def _order(ranking: Ranking, first: set[str]) -> list[int]:
    """A seeded shuffle in which every kind of example comes up in turn, so that no filter is left without pictures."""
    numbers = list(range(len(ranking.examples)))
    random.Random(0).shuffle(numbers)
    kinds: dict[Hashable, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number in numbers:
        hits = {run.outcomes[number].hit for run in ranking.runs}
        category = tuple(_categories(ranking.examples[number])[:1])
        kinds[ranking.best.runs[0].misses[number], len(hits)][category].append(number)
    order = _take_turns(_take_turns(categories.values()) for categories in kinds.values())
    return sorted(order, key=lambda number: ranking.examples[number].id not in first)


def _take_turns[T](queues: Iterable[Iterable[T]]) -> Iterator[T]:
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


def _answer(line: Prediction, hit: bool | None, miss: Miss | None, verdict: Verdict | None) -> Answer:
    note = None
    if verdict:
        note = f"prober: {verdict.finding or ('accepted' if verdict.accepted else 'rejected')} ({verdict.score:.2f})"
    return Answer(
        line.x and round(line.x, 1),
        line.y and round(line.y, 1),
        hit,
        MISSES.index(miss) if miss else None,
        line.confidence and round(line.confidence, 2),
        note,
    )
