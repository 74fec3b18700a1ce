"""What a reader must know before trusting the scores, as plain sentences for the first screen and the terminal."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from groundflow.report.formats import count, listing, percent
from groundflow.report.inputs import Evaluation
from groundflow.report.rankings import Ranking
from groundflow.report.runs import Run, read_json

Finding = tuple[str, str, str]
"""What was found, on which benchmark, and in which experiment."""


def list_warnings(rankings: list[Ranking], refused: list[Evaluation]) -> list[str]:
    def find(fault: Callable[[Run], str | None]) -> Iterator[tuple[str, list[str], list[str]]]:
        return _gathered(
            (found, each.name, run.name) for each in rankings for run in each.runs if (found := fault(run))
        )

    reasons = [(read_json(each.refused)["reason"], each.benchmark, each.experiment) for each in refused if each.refused]
    return [
        *(
            f"{_subject(names, 'was', 'were')} refused on {listing(where)}: {' '.join(reason.split()).rstrip('.')}."
            for reason, where, names in _gathered(reasons)
        ),
        *(
            f"{_subject(names, 'has', 'have')} collapsed on {listing(where)}: {how}."
            for how, where, names in find(lambda run: run.collapse)
        ),
        *(
            f"{_subject(names, 'is', 'are')} {what} on {listing(where)}: a random click could do as well."
            for what, where, names in find(_no_better_than_chance)
        ),
        *(
            f"{listing(names)} gave {what} on {listing(where)}. Those count as missed. Compare their text, "
            "under `unparsed` in predictions.jsonl, with the experiment's `answer`."
            for what, where, names in find(_unparsed)
        ),
        *(_leakage(ranking) for ranking in rankings if ranking.leaked),
        *(_missing(ranking) for ranking in rankings if any(run.metrics.missing for run in ranking.runs)),
    ]


def _gathered(findings: Iterable[Finding]) -> Iterator[tuple[str, list[str], list[str]]]:
    """So that one sentence covers all the experiments, and all the benchmarks, of which the same is true."""
    names, benchmarks = defaultdict(list), defaultdict(list)
    for found, benchmark, experiment in findings:
        names[found, benchmark].append(experiment)
    for (found, benchmark), some in names.items():
        benchmarks[found, tuple(sorted(some))].append(benchmark)
    return ((found, where, list(some)) for (found, some), where in benchmarks.items())


def _subject(names: list[str], one: str, several: str) -> str:
    return f"{listing(names)} {several if names[1:] else one}"


def _no_better_than_chance(run: Run) -> str | None:
    interval, chance = run.metrics.interval, run.metrics.chance
    return "no better than chance" if interval and chance is not None and interval[0] <= chance else None


def _unparsed(run: Run) -> str | None:
    return f"{count(run.metrics.unparsed, 'answer')} that did not parse" if run.metrics.unparsed else None


def _leakage(ranking: Ranking) -> str:
    leaky = [group for group in ranking.groups if any(run.metrics.leaked for run in group.runs)]
    counts = [run.metrics.leaked for group in leaky for run in group.runs if run.metrics.leaked]
    scores = [f"{group.name} {percent(clean.hit_at_1)}" for group in leaky if (clean := group.score_without_leaked)]
    return (
        f"{_up_to(counts).capitalize()} of the {count(ranking.best.score.examples, 'example')} in {ranking.name} "
        "leaked: their screenshots are also in the training data."
    ) + (f" Without them: {listing(scores)}." if scores else "")


def _missing(ranking: Ranking) -> str:
    counts = {run.name: run.metrics.missing for run in ranking.runs if run.metrics.missing}
    return (
        f"{_subject(list(counts), 'has', 'have')} no prediction for {_up_to(list(counts.values()))} of the "
        f"{count(ranking.best.score.examples, 'example')} in {ranking.name}. Those count as missed."
    )


def _up_to(counts: list[int]) -> str:
    return f"{'up to ' if len(set(counts)) > 1 else ''}{max(counts):,}"
