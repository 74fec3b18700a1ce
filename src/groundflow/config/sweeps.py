"""An experiment's `sweep` becomes ordinary experiments, its runs, before the config is checked."""

import json
import math
import posixpath
import re
from collections.abc import Iterator
from hashlib import sha256
from itertools import product
from typing import Any

from groundflow.config.base import Section
from groundflow.errors import UserError

MOST_RUNS = 1000
LONGEST_NAME = 100
LONGEST_VALUE = 40

Values = dict[str, Any]
"""One value for each swept setting. A nested setting is written with a dot, as in `guidance.scale`."""


class SweepRun(Section):
    """Says which sweep a run came from. groundflow fills this in, and you will see it in the report's config."""

    sweep: str
    """The experiment that has the `sweep`, or that refines one."""
    group: str
    """The name shared by the runs that differ only in their seed."""
    swept: dict[str, str]
    """This run's value of each swept setting as it was written, in JSON."""


def is_seed(setting: str) -> bool:
    return setting.rpartition(".")[2] == "seed"


def without_seeds(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {setting: without_seeds(inner) for setting, inner in value.items() if not is_seed(str(setting))}


def expand_sweeps(settings: dict[str, Any]) -> dict[str, Any]:
    """The config with each sweep, and each refinement of one, replaced by its runs. Other faults are left in it."""
    experiments, known = settings.get("experiments"), settings.get("sweep_runs", {})
    if not (isinstance(experiments, dict) and isinstance(known, dict)):
        return settings
    grids = {name: _grid(name, each.get("sweep")) for name, each in experiments.items() if isinstance(each, dict)}
    expanded: dict[str, Any] = {}
    runs: dict[str, SweepRun] = {}
    for name, experiment in experiments.items():
        for values, run in _runs(name, experiment, grids) if name in grids else [({}, experiment)]:
            run_name = _name(name, values)
            if run_name in expanded:
                raise UserError(f"Two experiments are named `{run_name}`, one of them by a sweep. Rename one.")
            expanded[run_name] = run
            if values:
                swept = {setting: json.dumps(value, default=str) for setting, value in values.items()}
                runs[run_name] = SweepRun(sweep=name, group=_name(name, without_seeds(values)), swept=swept)
    _refuse_sweeps_as_models(expanded, runs)
    return settings | {"experiments": expanded} | ({"sweep_runs": known | runs} if runs else {})


def as_written(location: tuple[Any, ...], settings: dict[str, Any]) -> tuple[Any, ...]:
    """Where a fault of one run is in the user's file, so that it is reported once for the whole sweep."""
    match location, settings.get("sweep_runs"):
        case ("experiments", name, *rest), dict(runs) if isinstance(run := runs.get(name), SweepRun):
            swept = rest and any(setting.partition(".")[0] == rest[0] for setting in run.swept)
            return ("experiments", run.sweep, *(["sweep"] if swept else []), *rest)
    return location


def _runs(name: str, experiment: dict[str, Any], grids: dict[str, list[Values]]) -> Iterator[tuple[Values, Any]]:
    for number, values in enumerate(grids[name], 1):
        run = {key: value for key, value in experiment.items() if key != "sweep"}
        for setting, value in values.items():
            # Only at the first dot: what follows `predictions.` is a benchmark's name, which may hold more.
            outer, _, inner = setting.partition(".")
            section = run[outer] if isinstance(run.get(outer), dict) else {}
            run[outer] = section | {inner: value} if inner else value
        if not isinstance(refined := run.get("refine"), str) or refined not in grids:
            yield values, run
            continue
        _check_size(name, number * len(grids[refined]))
        for inherited in grids[refined]:
            yield inherited | values, run | {"refine": _name(refined, inherited)}


def _grid(name: str, sweep: Any) -> list[Values]:
    """Every combination. Without a sweep there is one, which sets nothing."""
    where = f"experiments.{name}.sweep"
    if not isinstance(sweep, dict | None):
        raise UserError(f"{where} must give each setting a list of values, as in `sweep: {{seed: [1, 2, 3]}}`.")
    lists: dict[str, list[Any]] = {}
    for setting, values in sorted(_flattened(sweep or {}), key=lambda item: is_seed(item[0])):
        if not (isinstance(values, list) and values):
            raise UserError(f"{where}.{setting} must be a list of one or more values, in square brackets.")
        if setting in lists:
            raise UserError(f"{where} gives `{setting}` twice. Put its values in one list.")
        if len(set(map(_label, values))) < len(values):
            raise UserError(f"{where}.{setting} has the same value twice. Remove one.")
        lists[setting] = values
    _check_size(name, math.prod(map(len, lists.values())))
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def _flattened(sweep: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for setting, values in sweep.items():
        if isinstance(values, dict) and values and not prefix:
            yield from _flattened(values, f"{setting}.")
        else:
            yield f"{prefix}{setting}", values


def _refuse_sweeps_as_models(experiments: dict[str, Any], runs: dict[str, SweepRun]) -> None:
    a_run = {f"results/models/{run.sweep}": name for name, run in reversed(runs.items())}
    for name, experiment in experiments.items():
        for key, value in experiment.items() if isinstance(experiment, dict) else ():
            if isinstance(value, str) and (run := a_run.get(posixpath.normpath(value))):
                raise UserError(
                    f"experiments.{name}.{key}: {value} is a sweep, which has a model for each run. "
                    f"Name one, such as results/models/{run}, or sweep `{key}` over several."
                )


def _check_size(name: str, runs: int) -> None:
    if runs > MOST_RUNS:
        raise UserError(f"experiments.{name} has more than the {MOST_RUNS:,} runs that a sweep may have. Split it.")


def _name(experiment: str, values: Values) -> str:
    """Rests on this run's values alone, so that neither another value nor the order of the lines renames it."""
    if not values:
        return experiment
    order = sorted(values, key=lambda setting: (is_seed(setting), setting))
    name = ".".join([experiment, *(f"{setting}-{_label(values[setting])}" for setting in order)])
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 9]}-{_digest(name)}"


def _label(value: Any) -> str:
    """A value as part of a folder's name. Where that loses some of it, a digest tells it from the others."""
    text = _spelled(value)
    if len(text) <= LONGEST_VALUE and re.fullmatch(r"[\w.+-]*\w", text, re.ASCII):
        return text
    # A path is told by its end, and a prompt by its start.
    telling = text if " " in text else text.rstrip("-").rpartition("--")[2]
    words = "-".join(re.findall(r"[\w.]+", telling, re.ASCII))[: LONGEST_VALUE // 2].strip(".-")
    return f"{words}-{_digest(text)}".lstrip("-")


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return "+".join(f"{key}-{_spelled(value[key])}" for key in sorted(value, key=str)) or "default"
    if isinstance(value, list):
        return "+".join(map(_spelled, value)) or "empty"
    if value is None or isinstance(value, int):
        return json.dumps(value)
    # YAML reads 1e-4 as text, and it must name the same run as 0.0001.
    if isinstance(value, float) or re.fullmatch(r"\d+(\.\d*)?[eE][-+]?\d{1,2}", str(value)):
        return repr(float(value)).removesuffix(".0")
    return str(value).replace("/", "--")


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:8]
