"""Joins groundflow's rules to a Snakemake workflow, which may have the user's own rules too."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from fnmatch import fnmatch
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from snakemake.io import flag
from snakemake.iocontainers import InputFiles, Params
from snakemake.logging import logger
from snakemake.path_modifier import PATH_MODIFIER_FLAG
from snakemake.resources import Resources
from snakemake.utils import available_cpu_count

from groundflow.cache.store import JOBS, LOGS, RESULTS
from groundflow.cluster.adapter import jobs, slurm, terminal
from groundflow.cluster.adapter.config import GivenConfig
from groundflow.cluster.adapter.rules import LibraryCall, read_rule
from groundflow.cluster.order import RUN_FOLDER, read_request
from groundflow.cluster.outcome import outcome
from groundflow.cluster.resources import SlurmResources
from groundflow.cluster.submission import Submission
from groundflow.config.root import Config
from groundflow.data.files import is_glob
from groundflow.plan.edits import stop_for_edits
from groundflow.plan.graph import Plan, Rule, Targets
from groundflow.plan.job import Job


class Groundflow:
    """One for each time that the workflow is included, or used as a module."""

    def __init__(self, workflow: Any) -> None:
        self.workflow, self.given = workflow, GivenConfig(workflow)
        self.rules: dict[str, tuple[Rule, Any]] = {}
        """By stage: the plan's rule, and Snakemake's."""
        self.targets: list[Targets] = []
        self.wanted: list[str] = []
        """The jobs that this run's targets need."""

    def each(
        self, pattern: str, values: Callable[[Config], Iterable[Any]] = lambda _: [()], *, in_all: bool = True
    ) -> Callable[[Any], list[str]]:
        """An input of a named target: the pattern, with each of the values that the config gives its wildcards."""
        self.targets.append(targets := Targets(pattern, values, in_all))
        return lambda _: [_already_prefixed(self.given.root / path) for path in targets.paths(self.plan.config)]

    def everything(self, _: Any) -> list[str]:
        wanted = [path for each in self.targets if each.in_all for path in each.paths(self.plan.config)]
        return [_already_prefixed(self.given.root / path) for path in wanted]

    def adopt_rules(self) -> None:
        """Call it after the rules. From then on the plan decides their inputs, their resources and when they run."""
        workflow = self.workflow
        for rule in workflow.rules:
            if isinstance(rule.shellcmd, LibraryCall) and not hasattr(rule, "groundflow"):
                self._adopt(rule)
        # A default profile could say so, but would cap Slurm jobs too.
        if workflow.resource_settings.cores is None and workflow.resource_settings.nodes is None:
            workflow.global_resources["_cores"] = workflow.resource_settings.cores = available_cpu_count()
        workflow.groundflows = [*getattr(workflow, "groundflows", []), self]
        if workflow.is_main_process:
            workflow._build_dag = partial(self._build_dag, workflow._build_dag)
            workflow.execute = partial(self._execute, workflow.execute)
            if workflow.modifier.is_main_snakefile():  # A module is a guest in another's workflow.
                terminal.shorten(workflow)
        jobs.install()
        slurm.install()

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.given.load(), [rule for rule, _ in self.rules.values()], self.targets)

    @cached_property
    def submission(self) -> Submission:
        workflow = self.workflow
        # A dry run has no executor to ask, but only a cluster's has a limit on jobs.
        on_cluster = workflow.executor_plugin is not None and (
            workflow.non_local_exec or (workflow.dryrun and workflow.resource_settings.nodes is not None)
        )
        cores = None if on_cluster else workflow.resource_settings.cores or 1
        conda = "conda" in map(str, workflow.deployment_settings.deployment_method)
        return Submission(self.plan, self._rule_outputs, cores, conda)

    def job_of(self, rule: Any, wildcards: Any) -> Job:
        if (name := self._name(rule, wildcards)) not in self.plan.possible_jobs:
            raise SystemExit(f"Error: the config asks for no job {name}. Check the target's names.")
        return self.plan.job(name)

    def _name(self, rule: Any, wildcards: Any) -> str:
        return rule.job_pattern.format(**dict(wildcards.items()))

    def _adopt(self, rule: Any) -> None:
        planned = read_rule(rule)
        self.rules[planned.stage] = planned, rule
        rule.groundflow, rule.job_pattern = self, planned.job_pattern
        # Only the paths that the config gives it lead here, so a user's rule can write anything else under results/.
        rule.is_producer = lambda path: False

        def asked(*keys: str) -> Callable[..., Any]:
            # Snakemake evaluates a function of `input` again just before the job starts.
            return lambda wildcards, input: _dig(self._request(rule, wildcards), keys)

        rule._input, rule._params = InputFiles(), Params()
        rule.set_input(lambda wildcards: self._inputs(rule, wildcards))
        rule.set_params(command=asked("command"))
        rule.log_modifier = rule.output_modifier
        rule.set_log(f"{LOGS}/{planned.job_pattern}.log")
        rule.conda_env = lambda wildcards: self._request(rule, wildcards)["environment"]
        settings = self.workflow.resource_settings
        rule.resources["_cores"] = settings._parsed_overwrite_threads.get(rule.name) or asked("threads")
        rule.resources.update(
            Resources.from_mapping({name: asked("resources", name) for name in SlurmResources._fields})
        )
        rule.resources.update(settings._parsed_overwrite_resources.get(rule.name, {}))

    def _inputs(self, rule: Any, wildcards: Any) -> list[str]:
        if not self.workflow.is_main_process:
            return []
        with jobs.plain_errors():
            return [_already_prefixed(path) for path in self.submission.inputs(self.job_of(rule, wildcards))]

    def _request(self, rule: Any, wildcards: Any) -> dict[str, Any]:
        if self.workflow.is_main_process:
            return self.submission.request(self.job_of(rule, wildcards))
        # A Slurm job reads the Snakefile again, and leaves all decisions to the process that submitted it.
        return read_request(self.given.root / JOBS / self._name(rule, wildcards))

    def _rule_outputs(self, path: Path) -> list[Path]:
        """What other rules make of it: the path itself or a folder around it, and files in it or that match it."""
        path = Path(os.path.normpath(path))
        if any(other is not self and other.plan.holder_of(path) for other in self.workflow.groundflows):
            return [path]
        rules = [rule for rule in self.workflow.rules if not hasattr(rule, "groundflow")]
        if not is_glob(path) and any(rule.is_producer(str(path)) for rule in rules):
            return [path]
        folders = [output for rule in rules for output in rule.output if output.is_directory]
        if around := [each for each in path.parents if any(folder.match(str(each)) for folder in folders)]:
            return around[:1]
        # A rule that reads results may write into a data folder too, such as the working directory.
        before = [rule for rule in rules if not any(f"{RESULTS}/" in str(each) for each in rule.input)]
        files = [Path(output) for rule in before for output in rule.output if not output.contains_wildcard()]
        if is_glob(path):
            return [file for file in files if fnmatch(str(file), str(path).replace("**/", "*"))]
        return [file for file in files if path in file.parents[:-1]]

    def _build_dag(self, build: Callable[[], None]) -> None:
        workflow = self.workflow
        with jobs.plain_errors():
            self.submission.staleness.store.heal()
            self.plan.possible_jobs  # noqa: B018 (a faulty config is reported here, and not from inside a rule)
            if self.submission.cores is None:
                slurm.prepare(workflow, self.plan.config.resources)
            build()
            if workflow.executor_plugin is not None:  # Not for --unlock, --dag and the like.
                ours = [job for job in workflow.dag.jobs if getattr(job.rule, "groundflow", None) is self]
                self.wanted = [self._name(job.rule, job.wildcards) for job in ours]
                stop_for_edits(self.submission.staleness, self.wanted, self.given.options)
                if not workflow.dryrun:
                    self._begin()

    def _execute(self, execute: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = execute(*args, **kwargs)
        if not self.workflow.dryrun and (scores := outcome(map(self.plan.job, sorted(self.wanted)))):
            logger.info(f"\n{scores}")
        return result

    def _begin(self) -> None:
        folder = Path(".snakemake", "groundflow").absolute()
        folder.mkdir(exist_ok=True)
        if self is self.workflow.groundflows[0]:
            os.environ[RUN_FOLDER] = tempfile.mkdtemp(prefix="run-", dir=folder)
            atexit.register(shutil.rmtree, os.environ[RUN_FOLDER], ignore_errors=True)
        self.submission.begin(self.wanted, folder)


def _already_prefixed(path: Path) -> str:
    """Tells Snakemake not to add the module's prefix to this path again."""
    return flag(str(path), PATH_MODIFIER_FLAG)


def _dig(found: Any, keys: Iterable[str]) -> Any:
    for key in keys:
        found = found[key]
    return found
