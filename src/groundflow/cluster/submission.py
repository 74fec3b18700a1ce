"""One run of a plan, as the submitting host sees it: what it checks first, and what it gives each job."""

import os
import shutil
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from groundflow import PROJECT
from groundflow.cache.installation import snapshot_code
from groundflow.cluster.failures import Failures
from groundflow.cluster.launch import python_module
from groundflow.cluster.order import Order, order_file, write_order
from groundflow.cluster.resources import allot, section_for, slurm_resources, threads_for
from groundflow.cluster.run import linked_keys
from groundflow.config.resources import GpuResources
from groundflow.errors import UserError
from groundflow.plan.graph import Plan
from groundflow.plan.job import Job
from groundflow.plan.lookup import best_match, keep_features
from groundflow.plan.staleness import Staleness


class Submission:
    def __init__(self, plan: Plan, rule_outputs: Callable[[Path], list[Path]], cores: int | None, conda: bool) -> None:
        """`cores` are this machine's, or None on a cluster."""
        self.plan, self.resources, self.cores, self.conda = plan, plan.config.resources, cores, conda
        self.staleness = Staleness(plan, rule_outputs)
        self.failures = Failures(self.resources.resubmissions)
        self.requests: dict[str, dict[str, Any]] = {}
        self.only_linking: set[str] = set()
        self.code = Path()

    def inputs(self, job: Job) -> list[Path]:
        """A stored result waits only for what is in its key, so that no features are made again just to link it."""
        _refuse_real_files(job)
        state, may_change = self.staleness.state(job.name), self.staleness.may_change(job.name)
        names = job.upstream()
        if may_change or not state.stored:
            names = job.upstream(unkeyed=True) + (self.plan.gates if job.runs_a_model else [])
        return [self.plan.job(name).link for name in dict.fromkeys(names)] + self.staleness.made_by_rules(job)

    def begin(self, wanted: Collection[str], folder: Path) -> None:
        for name in wanted:
            if (match := self.staleness.state(name).match) and match.accept_upgrade():
                keep_features(self.staleness.keys, self.plan.job(name))
        self.code = snapshot_code(folder)

    def request(self, job: Job) -> dict[str, Any]:
        """Its threads, resources and command. Until the job is ready, they rest on what is known so far."""
        if job.name not in self.requests:
            self.requests[job.name] = self._request(job, relink=self.staleness.state(job.name).stored)
        return self.requests[job.name]

    def make_ready(self, job: Job, companions: Sequence[str] = ()) -> None:
        """The jobs before it have finished, so it is certain whether it needs a GPU or only a link."""
        relink = job.runs_a_model and self._is_stored(job)
        if relink:
            self.only_linking.add(job.name)
        others = [] if relink else [self.plan.job(name) for name in companions]
        request = self.requests[job.name] = self._request(job, relink=relink, others=len(others))
        allotment = allot(job, self.resources, request["threads"], relink=relink, on_cluster=self.cores is None)
        write_order(Order(job, allotment, self._listings(), others), request)

    def _request(self, job: Job, *, relink: bool, others: int = 0) -> dict[str, Any]:
        section = section_for(job, self.resources, relink=relink)
        if self.cores and not _has_gpus():
            section = section.model_copy(update={"gpus": 0})
        asked = slurm_resources(section, self.resources)
        # The environment is chosen before it is certain that the job only links.
        usual = section_for(job, self.resources)
        on_gpu = isinstance(usual, GpuResources) and usual.gpus and (not self.cores or _has_gpus())
        python = python_module("groundflow.cluster.run", "python" if self.conda else sys.executable)
        variables = [f"{name}={value}" for name, value in self._variables(job, others).items()]
        return {
            "threads": threads_for(job, self.resources, self.cores, relink=relink),
            "resources": asked._asdict(),
            "environment": str(PROJECT / "envs" / ("cuda.yaml" if on_gpu else "cpu.yaml")),
            "command": ["env", *variables, *python, str(order_file(job.link))],
        }

    def _variables(self, job: Job, others: int) -> dict[str, str]:
        label = f"{job.name} and {others} more" if others else job.name
        inherited = None if self.conda else os.environ.get("PYTHONPATH")
        progress = {
            "TQDM_BAR_FORMAT": f"{label}  {{l_bar}}{{bar}}{{r_bar}}",
            "TQDM_DELAY": "0" if job.machine == "train" else "3",
            # Bars go into logs, for days.
            "TQDM_MININTERVAL": "1" if self.cores and sys.stderr.isatty() else "10",
            "HF_HUB_DISABLE_PROGRESS_BARS": "0" if job.stage == "fetch_model" else "1",
        }
        unset = {name: value for name, value in progress.items() if name not in os.environ}
        return {"PYTHONPATH": os.pathsep.join(filter(None, [str(self.code.absolute()), inherited])), **unset}

    def _listings(self) -> dict[str, str]:
        """The images folders' digests from the start of the run, except those that a user's rule may change."""
        listings = self.staleness.keys.listings.items()
        return {path: digest for path, digest in listings if not self.staleness.rule_outputs(Path(path))}

    def _is_stored(self, job: Job) -> bool:
        # An input is missing, which the job itself will say; or the code is being edited, and the job has a snapshot.
        with suppress(UserError, SyntaxError, OSError):
            keys = linked_keys(job.root, self._listings())
            return (match := best_match(keys.store, job, keys.recipe(job))) is not None and match.usable
        return False


@cache
def _has_gpus() -> bool:
    return shutil.which("nvidia-smi") is not None


def _refuse_real_files(job: Job) -> None:
    for path in job.files:
        if path.exists() and not path.is_symlink():
            raise UserError(
                f"{path} should be a link into store/, and a run would replace it. Move it away. "
                "To copy a project, keep its links, as `cp -a` does."
            )
