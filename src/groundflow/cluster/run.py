"""One job, as `python -m groundflow.cluster.run ORDER`: builds its result unless the store has it, and links to it."""

import json
import pickle
import shutil
import signal
import sys
from pathlib import Path
from threading import Event
from typing import Any

import msgspec

from groundflow.cache.entry import Entry, seal
from groundflow.cache.kernels import keep_kernels_in
from groundflow.cache.locks import locked
from groundflow.cache.record import RunRecord, hardware, packages
from groundflow.cache.store import JOBS, Store, link
from groundflow.cache.upkeep import set_shards_aside
from groundflow.cluster import without_torch
from groundflow.cluster.causes import Causes
from groundflow.cluster.launch import launch
from groundflow.cluster.leaving import leave
from groundflow.cluster.order import Order
from groundflow.cluster.preemption import requeue_if_preempted
from groundflow.cluster.resources import Allotment, local_gpu
from groundflow.errors import Interrupted, Refused, UserError
from groundflow.plan.arguments import HeadStart, Model
from groundflow.plan.calls import settle
from groundflow.plan.job import REFUSAL, Job
from groundflow.plan.keys import Keys
from groundflow.plan.lookup import Match, best_match, is_costly
from groundflow.plan.recipe import Recipe
from groundflow.plan.staleness import first_few, refusal
from groundflow.serving.card import place_card

_TOLD_TO_STOP = Event()


def run_order(order: Order) -> None:
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with local_gpu(order.job, order.allotment):
        run_job(order.job, order)
        for job in order.companions:
            signal.signal(signal.SIGTERM, on_sigterm)
            if _TOLD_TO_STOP.is_set():
                break
            print(f"{order.job.name} goes on to {job.name}", file=sys.stderr)
            try:
                run_job(job, order)
            except Exception as error:
                # It fails this job no more than if they had run apart. It gets its own turn, and says why then.
                print(f"{job.name} is left for a job of its own: {error}", file=sys.stderr)
                break
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def run_job(job: Job, order: Order) -> None:
    keys = linked_keys(job.root, order.listings)
    recipe = keys.recipe(job)
    match = best_match(keys.store, job, recipe)
    if match and match.usable:
        match.accept_upgrade()
        if keys.store.linked(job.link) != match.entry:
            match.entry.protect(touch=True)
        return _link(job, match.entry)
    if order.allotment.relink:
        raise UserError("Its inputs changed while it was queued. Run the workflow again.")
    _refuse_old_head_starts(job, keys, recipe)
    place = _place(keys.store, recipe, match)
    # Two jobs can have one key, and a job can outlive the Snakemake that started it.
    with locked(place):
        entry = Entry(place)
        if entry.record and entry.damage:
            set_shards_aside(entry.damage.keys() & entry.blobs.keys())
            keys.store.set_aside(entry)
        elif entry.record:
            return _link(job, entry)
        _build(job, keys, recipe, Entry(place), order.allotment)
    _link(job, Entry(place))


def linked_keys(root: Path, listings: dict[str, str]) -> Keys:
    """For a job that is about to run, when those before it have made their links."""
    store = Store(root)
    return Keys(store, lambda name: store.linked(root / JOBS / name), listings)


def _place(store: Store, recipe: Recipe, match: Match | None) -> Path:
    if match and (changed := match.edited or match.damaged_files) and is_costly(store, match):
        raise UserError(
            f"Its result is costly, and this changed: {first_few(changed)}. Run again to choose whether to keep it."
        )
    return match.entry.path if match and not match.edited else store.entry(recipe.stage, recipe.key).path


def _link(job: Job, entry: Entry) -> None:
    if job.stage == "write_model_card":  # Scores come after training, so the card joins a model that is stored.
        place_card(entry.path, job.root / JOBS / "train_model" / job.link.name)
    for path, file in job.files.items():
        link(path, (file and refusal(entry)) or entry.path / file)


def _build(job: Job, keys: Keys, recipe: Recipe, entry: Entry, allotment: Allotment) -> None:
    out, attempts, origin = entry.partial, entry.attempts, recipe.origin(entry.path.name)
    models = {label: keys.revision(part) for label, part in job.parts() if isinstance(part, Model)}
    if not out.exists():
        attempts.remove()
    if not attempts.finished.exists():
        if not job.resumes and out.exists():
            shutil.rmtree(out)
        out.mkdir(exist_ok=True)
        entry.describe(origin)
        try:
            with attempts.timed(allotment.processes * allotment.nodes):
                _call(job, keys, entry, allotment)
        finally:
            _refuse_changed_inputs(keys, entry)
    signal.signal(signal.SIGTERM, lambda *_: _TOLD_TO_STOP.set())  # The work is done, and only has to be put away.
    made: dict[str, Any] = msgspec.structs.asdict(origin) | {"outputs": seal(out), "models": models}
    entry.commit(RunRecord(**made, packages=packages(), hardware=hardware(), **attempts.summary()))


def _call(job: Job, keys: Keys, entry: Entry, allotment: Allotment) -> None:
    out, finished = entry.partial, entry.attempts.finished
    refusals = [] if job.reads_refusals else [refusal(keys.entry(name)) for name in job.upstream()]
    if inherited := next(filter(None, refusals), None):
        shutil.copyfile(inherited, out / REFUSAL)
    elif allotment.torchrun:
        call = entry.attempts.folder / "call.pickle"
        call.write_bytes(pickle.dumps((settle(job.call, keys, allotment.threads), out, finished)))
        status = launch([str(call), str(job.log)], allotment.nodes, allotment.processes, allotment.threads)
        if not finished.exists():
            # Whatever the ranks reported outranks both of these.
            if Causes(job.log).first():
                raise Interrupted
            raise UserError(f"torchrun ended with status {status}. Was it killed for lack of memory?")
    else:
        try:
            settle(job.call, keys, allotment.threads)(out=out)
        except Refused as refused:
            (out / REFUSAL).write_text(json.dumps({"reason": str(refused)}) + "\n")
    finished.touch()


def _refuse_old_head_starts(job: Job, keys: Keys, recipe: Recipe) -> None:
    for name in [each.value.job for each in job.call.arguments.values() if isinstance(each, HeadStart)]:
        if (origin := keys.entry(name).origin) and not set(origin.inputs.values()) <= set(recipe.inputs.values()):
            raise UserError(f"Its inputs changed after {name} had run. Run the workflow again.")


def _refuse_changed_inputs(keys: Keys, entry: Entry) -> None:
    """Other jobs' results cannot change, and stages check each screenshot as they read it. That leaves these."""
    for path, digest in keys.hashed.items():
        if not (path.exists() and keys.store.digests.of(path) == digest):
            entry.set_aside()
            raise UserError(f"{path} changed while the job was reading it. Run the workflow again.")


if __name__ == "__main__":
    given: Order = pickle.loads(Path(sys.argv[1]).read_bytes())
    if given.job.stage in without_torch.STAGES:
        without_torch.hide_torch()
    keep_kernels_in(Store(given.job.root))
    causes = Causes(given.job.log)
    causes.clear()
    with causes.recorded(when_stopped=requeue_if_preempted):
        run_order(given)
    leave(0)
