"""Running one job: build its result unless the store has it, and link to it."""

import pickle
import shutil
import signal
import sys
from pathlib import Path

from groundflow.cache import store
from groundflow.cache.attempts import Attempts
from groundflow.cache.record import RunRecord, hardware, packages
from groundflow.cluster.launch import launch
from groundflow.errors import Interrupted, UserError
from groundflow.plan.calls import settle
from groundflow.plan.causes import Causes
from groundflow.plan.job import File, Job, Model
from groundflow.plan.keys import Keys, Recipe
from groundflow.plan.resources import Allotment, local_gpu


def run_job(job: Job, keys: Keys, allotment: Allotment, links: dict[Path, str]) -> None:
    """`links` gives, for each path under `results/`, the file of the result that it is to name."""
    recipe = keys.recipe(job)
    entry = store.entry_path(job.stage, recipe.key)
    if not store.is_whole(entry):
        if allotment.relink:
            raise UserError("Its inputs or its code changed while it was queued. Run the workflow again.")
        # Two jobs can have one key, and a job can outlive the Snakemake that started it.
        with store.locked(entry):
            if not store.is_whole(entry):
                _build(job, keys, recipe, entry, allotment)
    for path, file in links.items():
        store.link(path, entry / file)


def _build(job: Job, keys: Keys, recipe: Recipe, entry: Path, allotment: Allotment) -> None:
    out, attempts = store.partial_path(entry), Attempts(entry)
    models = {label: part for label, part in job.parts() if isinstance(part, Model) and not label.endswith(".of")}
    if entry.exists():
        store.set_aside(entry)
    if not out.exists():
        attempts.remove()
    if not attempts.finished.exists():
        if not job.resumes and out.exists():
            shutil.rmtree(out)
        out.mkdir(exist_ok=True)
        try:
            with local_gpu(job, allotment), attempts.timed(allotment.processes * allotment.nodes):
                _call(job, keys, out, attempts, allotment)
        finally:
            _refuse_changed_inputs(job, keys, recipe, out)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The work is done, and only has to be put away.
    record = RunRecord(
        stage=job.stage,
        key=recipe.key,
        job=job.name,
        inputs=recipe.inputs,
        settings=recipe.settings,
        modules=recipe.modules,
        outputs=store.seal(out),
        models={label: keys.revision(model) for label, model in models.items()},
        packages=packages(),
        hardware=hardware(),
        **attempts.summary(),
    )
    store.commit(entry, record)
    attempts.remove()


def _call(job: Job, keys: Keys, out: Path, attempts: Attempts, allotment: Allotment) -> None:
    call = settle(job.call, keys, allotment.threads)
    if not allotment.torchrun:
        call(out=out)
        attempts.finished.touch()
        return
    order = attempts.folder / "call.pickle"
    order.write_bytes(pickle.dumps((call, out, attempts.finished)))
    scripts = Path(sys.argv[0]).parent
    rank = [str(scripts / "run_rank.py"), str(order), str(job.log)]
    status = launch(scripts / "run_node.py", rank, allotment.nodes, allotment.processes, allotment.threads)
    if not attempts.finished.exists():
        # Whatever the ranks reported outranks both of these.
        if Causes(job.log).first():
            raise Interrupted
        raise UserError(f"The launcher of its ranks ended with status {status}. Was it killed for lack of memory?")


def _refuse_changed_inputs(job: Job, keys: Keys, recipe: Recipe, out: Path) -> None:
    """Other jobs' results cannot change, and stages check each screenshot as they read it. That leaves these."""
    for label, part in job.parts():
        path = part.path if isinstance(part, File) else part.folder if isinstance(part, Model) else None
        if isinstance(path, Path) and not (path.exists() and keys.digest(part) == recipe.inputs[label]):
            store.set_aside(out)
            raise UserError(f"{path} changed while the job was reading it. Run the workflow again.")
