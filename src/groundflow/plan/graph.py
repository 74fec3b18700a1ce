"""The jobs that the rules make of a config."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from groundflow.cache.store import JOBS
from groundflow.config.root import Config
from groundflow.errors import UserError
from groundflow.plan.arguments import Call, NotInKey, Output
from groundflow.plan.job import Job, Machine


class Wildcards:
    """What a rule's functions are given: the job's wildcards as attributes, and the config."""

    def __init__(self, plan: "Plan", values: dict[str, str]) -> None:
        self.config, self.plan, self.values = plan.config, plan, values

    def __getattr__(self, name: str) -> str:
        return self.values[name]


class Input(NamedTuple):
    value: Any
    """A path under `results/`, a function of the wildcards, or an argument."""
    keyed: bool = True


@dataclass(frozen=True)
class Rule:
    function: str
    outputs: dict[str, str]
    """For each pattern, the file of the result that it links to. The first is `results/jobs/<stage>/...`."""
    inputs: dict[str, Input]
    unnamed_inputs: Sequence[Input] = ()
    params: dict[str, Any] = field(default_factory=dict)
    machine: Machine | Callable[[Wildcards], Machine] = "one core"
    resumes: bool = False
    reads_refusals: bool = False
    together: Callable[[Wildcards], str | None] | None = None

    @cached_property
    def job_pattern(self) -> str:
        return next(iter(self.outputs)).removeprefix(f"{JOBS}/")

    @property
    def stage(self) -> str:
        return self.job_pattern.partition("/")[0]


class Targets(NamedTuple):
    """A pattern under `results/`, and the values that a config gives its wildcards."""

    pattern: str
    values: Callable[[Config], Iterable[str | tuple[str, ...]]]
    in_all: bool

    def paths(self, config: Config) -> Iterator[str]:
        names = re.findall(r"\{(\w+)\}", self.pattern)
        for value in self.values(config):
            yield self.pattern.format(**dict(zip(names, (value,) if isinstance(value, str) else value, strict=True)))


class Plan:
    """A config's jobs. Listing them hashes no file and uses no network."""

    def __init__(self, config: Config, rules: Iterable[Rule], targets: Sequence[Targets]) -> None:
        self.config, self.targets = config, targets
        self.rules = {rule.stage: rule for rule in rules}
        self.job, self.together = cache(self._job), cache(self._together)

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """What `all` asks for, each after those that it needs."""
        return self._needed_by(each for each in self.targets if each.in_all)

    @cached_property
    def possible_jobs(self) -> dict[str, Job]:
        """With those that run only when they are asked for."""
        return self._needed_by(self.targets)

    @cached_property
    def gates(self) -> list[str]:
        """No job that runs a model starts before all of these have passed."""
        return [name for name, job in self.jobs.items() if job.stage in ("verify_source", "read_benchmark")]

    def jobs_before(self, stage: str) -> dict[str, Job]:
        """For the stage that sums up all the others."""
        return self._needed_by(each for each in self.targets if each.in_all and self._stage_of(each.pattern) != stage)

    def wildcards(self, name: str) -> dict[str, str]:
        found = _regex(self.rules[name.partition("/")[0]].job_pattern).fullmatch(name)
        return found.groupdict() if found else {}

    def holder_of(self, path: Path) -> Job | None:
        """The job whose result a path under `results/` leads to or into."""
        return next((self._holders[each] for each in (path, *path.parents) if each in self._holders), None)

    @cached_property
    def _holders(self) -> dict[Path, Job]:
        return {path: job for job in self.possible_jobs.values() for path in job.files}

    def _needed_by(self, targets: Iterable[Targets]) -> dict[str, Job]:
        pending = [self._output(path).job for each in targets for path in each.paths(self.config)][::-1]
        upstream: dict[str, list[str]] = {}
        while pending:
            if (name := pending.pop()) not in upstream:
                upstream[name] = self.job(name).upstream(unkeyed=True)
                pending += upstream[name]
        try:
            return {name: self.job(name) for name in TopologicalSorter(upstream).static_order()}
        except CycleError as error:
            models = [name for name in error.args[1] if name.startswith("train_model/")]
            raise UserError(
                f"A model cannot be its own backbone: {' > '.join(models or error.args[1])}. Change one of them."
            ) from None

    def _job(self, name: str) -> Job:
        rule, wildcards = self.rules[name.partition("/")[0]], Wildcards(self, self.wildcards(name))
        params = {key: value(wildcards) if callable(value) else value for key, value in rule.params.items()}
        call = Call(rule.function, **{key: self._input(each, wildcards) for key, each in rule.inputs.items()}, **params)
        reads: dict[str, Any] = {}
        for number, each in enumerate(rule.unnamed_inputs):
            value = self._input(each, wildcards)
            reads |= value if isinstance(value, dict) else {f"input {number}": value}
        root = self.config.root
        files = {root / pattern.format(**wildcards.values): file for pattern, file in rule.outputs.items()}
        machine = rule.machine(wildcards) if callable(rule.machine) else rule.machine
        return Job(name, call, machine, rule.resumes, rule.reads_refusals, reads, root, files)

    def _together(self, name: str) -> str | None:
        """Jobs with the same answer can share a process. Unlike the rest, it may read the results of earlier jobs."""
        together = self.rules[name.partition("/")[0]].together
        return together(Wildcards(self, self.wildcards(name))) if together else None

    def _input(self, given: Input, wildcards: Wildcards) -> Any:
        value = given.value
        if isinstance(value, str):
            value = self._output(value.format(**wildcards.values))
        elif callable(value):
            value = value(wildcards)
        return value if given.keyed else NotInKey(value)

    def _output(self, path: str) -> Output:
        for rule in self.rules.values():
            for pattern, file in rule.outputs.items():
                if found := _regex(pattern if file else pattern + "(?:/(?P<beneath>.+))?").fullmatch(path):
                    return Output(rule.job_pattern.format(**found.groupdict()), file or found["beneath"] or "")
        raise UserError(f"No rule of groundflow's makes {path}.")

    def _stage_of(self, pattern: str) -> str:
        return self._output(pattern).job.partition("/")[0]


@cache
def _regex(pattern: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern))
