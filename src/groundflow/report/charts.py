"""Which groups each chart shows, and in which colour. The runs of a group share one."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from statistics import fmean
from typing import Any, NamedTuple

from groundflow.report import figures
from groundflow.report.experiments import Experiments
from groundflow.report.rankings import Ranking
from groundflow.scoring.metrics import SIZE_TABLE

# Okabe and Ito's colours, which colour-blind readers can tell apart, and two more.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d4a9c", "#7a4b1e")
MOST_IN_GREY = 24

Points = Sequence[Sequence[float]]


class Chart(NamedTuple):
    address: str
    coloured: list[str]
    in_grey: int
    left_out: int


class Charts:
    def __init__(self, experiments: Experiments, rankings: list[Ranking]) -> None:
        self.group = experiments.group
        self.order = list(dict.fromkeys(self.group.values()))
        if len(self.order) > len(PALETTE):
            rates = defaultdict(list)
            for ranking in rankings:
                for group in ranking.groups if ranking.labelled else ():
                    rates[group.name].append(group.score.hit_at_1)
            self.order.sort(key=lambda name: -fmean(rates[name] or [0]))
        of_groups = dict(zip(self.order, cycle(PALETTE)))
        self.colours = {name: of_groups[group] for name, group in self.group.items()} | of_groups
        """The colour of each experiment and each group."""

    def accuracy_by_size(self, ranking: Ranking) -> Chart | None:
        sizes = ranking.runs[0].metrics.breakdowns.get(SIZE_TABLE, {})
        scores = {group.name: {size: group.score_in(SIZE_TABLE, size) for size in sizes} for group in ranking.groups}
        return self._chart(figures.accuracy_by_size, scores if sizes else {})

    def coverage(self, ranking: Ranking) -> Chart | None:
        curves = {run.name: [(one.coverage, one.accuracy) for one in run.metrics.coverage] for run in ranking.runs}
        return self._curves(figures.coverage, curves)

    def snapshots(self, ranking: Ranking) -> Chart | None:
        return self._curves(figures.hit_rate_by_step, {run.name: run.snapshots for run in ranking.runs})

    def loss(self, trainings: dict[str, Any]) -> Chart | None:
        return self._curves(figures.loss, {name: training["loss"] for name, training in trainings.items()})

    def validation(self, trainings: dict[str, Any]) -> Chart | None:
        curves = {name: training["validation"] for name, training in trainings.items()}
        return self._curves(figures.hit_rate_by_step, curves)

    def _curves(self, draw: Callable[..., str], curves: Mapping[str, Points]) -> Chart | None:
        grouped = defaultdict(list)
        for name, points in curves.items():
            if points:
                grouped[self.group[name]].append(points)
        return self._chart(draw, grouped)

    def _chart(self, draw: Callable[..., str], data: Mapping[str, Any]) -> Chart | None:
        """Each colour goes to the first group that has it, so that no two lines can be mistaken for each other."""
        if not data:
            return None
        names = [name for name in self.order if name in data]
        firsts = {self.colours[name]: name for name in reversed(names)}.values()
        coloured = [name for name in names if name in firsts]
        grey = [name for name in names if name not in firsts][:MOST_IN_GREY]
        series = [(figures.GREY, data[name]) for name in grey] + [(self.colours[name], data[name]) for name in coloured]
        return Chart(draw(series), coloured, len(grey), len(names) - len(series))
