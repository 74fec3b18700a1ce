"""Each benchmark's groups of runs, ranked and compared."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import comb

from groundflow.data.examples import Example
from groundflow.data.jsonl import read_jsonl
from groundflow.report.experiments import Experiments
from groundflow.report.inputs import Benchmark, Results
from groundflow.report.runs import Group, Run, read_runs
from groundflow.scoring.paired import Difference, compare_groups

SIGNIFICANCE = 0.05
MOST_PAIRED = 8
"""Up to this many groups, every pair is compared. Beyond it, each is compared with the best."""


@dataclass(frozen=True)
class Comparison:
    first: Group
    second: Group
    test: Difference
    """The first group against the second."""
    adjusted_p: float
    """Allows for the number of pairs."""

    @property
    def real(self) -> bool:
        return self.adjusted_p < SIGNIFICANCE

    @property
    def ignores_seeds(self) -> bool:
        """Whether the seed matters to the result, and there was no second seed to show how much."""
        return (self.first.seeded or self.second.seeded) and len(self.first.runs + self.second.runs) == 2


@dataclass(frozen=True)
class Ranking:
    name: str
    files: Benchmark
    examples: list[Example]
    groups: list[Group]
    """Best first."""
    experiments: Experiments
    pairs: int
    """The pairs of groups on all benchmarks. Untested pairs count too, since the scores chose which are tested."""

    @property
    def best(self) -> Group:
        return self.groups[0]

    @cached_property
    def runs(self) -> list[Run]:
        """Best first."""
        return sorted((run for group in self.groups for run in group.runs), key=lambda run: -run.metrics.hits)

    @property
    def labelled(self) -> bool:
        return self.runs[0].metrics.examples > 0

    @property
    def has_seeds(self) -> bool:
        return len(self.runs) > len(self.groups)

    @property
    def unknown_data(self) -> list[str]:
        """The groups whose training data is not known, so that a leak cannot be ruled out."""
        return [each.name for each in self.groups if any(run.metrics.training_data == "unknown" for run in each.runs)]

    @property
    def has_overlap(self) -> bool:
        """Whether any experiment has a score without the examples that are in a source."""
        return any(any(run.metrics.leaked_by_source.values()) for run in self.runs)

    @property
    def leaked(self) -> int | None:
        """The most examples that leaked into any experiment's training data. None where that was not checked."""
        return max((run.metrics.leaked for run in self.runs if run.metrics.leaked is not None), default=None)

    @cached_property
    def against_best(self) -> dict[str, Comparison]:
        """The best group against each other one, by that one's name."""
        return {group.name: self._compare(self.best, group) for group in self.groups[1:] if self.labelled}

    @property
    def has_winner(self) -> bool:
        return bool(self.against_best) and all(comparison.real for comparison in self.against_best.values())

    def verdict(self, group: Group) -> str:
        """How the group stands to the others, in words."""
        if comparison := self.against_best.get(group.name):
            return "worse than the highest" if comparison.real else "could equal the highest"
        return "better than all others" if self.has_winner else "highest" if self.against_best else ""

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """In each, the group with the higher score is first."""
        others = self.groups[1:] if self.labelled and len(self.groups) <= MOST_PAIRED else []
        return [*self.against_best.values(), *(self._compare(*pair) for pair in combinations(others, 2))]

    @cached_property
    def refinements(self) -> list[Comparison]:
        """Each refined group against the one that it refines."""
        group_of = {run.name: group for group in self.groups for run in group.runs if self.labelled}
        refined = [(group, self.experiments.refines(group.runs[0].name)) for group in self.groups]
        return [self._compare(group, group_of[name]) for group, name in refined if name in group_of]

    def _compare(self, first: Group, second: Group) -> Comparison:
        a, b = ([run.outcomes for run in group.runs] for group in (first, second))
        test = compare_groups(a, b, seeded=first.seeded and second.seeded)
        return Comparison(first, second, test, min(test.p_value * self.pairs, 1.0))


def load_rankings(results: Results, experiments: Experiments) -> list[Ranking]:
    loaded = []
    for name, benchmark in results.benchmarks.items():
        if scored := [files for files in results.evaluations if files.benchmark == name and not files.was_refused]:
            examples = read_jsonl(benchmark.folder / "examples.jsonl", Example)
            loaded.append((name, benchmark, examples, _ranked_groups(read_runs(scored, examples), experiments)))
    pairs = sum(comb(len(groups), 2) for *_, groups in loaded if groups[0].runs[0].metrics.examples)
    return [Ranking(*parts, experiments, pairs) for parts in loaded]


def _ranked_groups(runs: list[Run], experiments: Experiments) -> list[Group]:
    members = defaultdict(list)
    for run in runs:
        members[experiments.group[run.name]].append(run)
    groups = [Group(name, some, experiments.seed(some[0].name) is not None) for name, some in members.items()]
    return sorted(groups, key=lambda group: -group.score.hits) if runs[0].metrics.examples else groups
