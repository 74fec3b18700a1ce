import json
import multiprocessing
import os
import random
import resource
import signal
import sys
import time
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from groundflow.errors import Interrupted, UserError
from groundflow.training.loop import TrainingLoop
from groundflow.training.progress import RESUME_STATE, Progress, saved_step
from groundflow.training.state import save_state
from tests.runs import prepared_run

FILES = ["model.safetensors", "phase1_mask_decoder.safetensors", "training.json"]
# Children fork from a server that has imported everything once, and has computed nothing.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["groundflow.training.train", "tests.runs"])


def train_in_child(run, name):
    os.setpgrp()
    torch.set_num_threads(1)
    try:
        run.train(name)
    except Interrupted:
        sys.exit(3)


def start(run, name):
    child = PROCESSES.Process(target=train_in_child, args=(run, name))
    child.start()
    return child


def wait_for(condition, child):
    while not condition():
        assert child.is_alive()
        time.sleep(0.0005)


def changed(run, **settings):
    return replace(run, experiment=run.experiment.model_copy(update=settings))


@pytest.fixture(scope="module")
def run(tiny_backbone, tmp_path_factory):
    """With dropout, over many epochs."""
    return prepared_run(tmp_path_factory.mktemp("run"), tiny_backbone("qwen2_vl"), max_steps=24, save_minutes=0)


@pytest.fixture(scope="module")
def unbroken(run):
    start(run, "unbroken").join()
    return {name: (run.folder("unbroken") / name).read_bytes() for name in FILES}


@pytest.mark.slow
def test_a_run_killed_at_random_moments_ends_with_the_same_bytes(run, unbroken):
    rng, resume = random.Random(0), run.folder("killed") / ".resume"
    for mid_save in (False, True) * 3:
        child, begun = start(run, "killed"), time.time()
        state = resume / "state.safetensors"
        wait_for(lambda: state.exists() and state.stat().st_mtime > begun, child)  # noqa: B023
        if mid_save:
            wait_for(lambda: len(list(resume.iterdir())) > 1, child)
        else:
            time.sleep(rng.uniform(0, 0.1))
        child.kill()
        child.join()
    start(run, "killed").join()
    assert {name: (run.folder("killed") / name).read_bytes() for name in FILES} == unbroken


@pytest.mark.slow
def test_sigterm_to_every_process_saves_and_the_run_goes_on(run, unbroken):
    patient, folder = changed(run, save_minutes=60, workers=1), run.folder("stopped")
    child = start(patient, "stopped")
    wait_for(lambda: any(file.stat().st_size > 300 for file in folder.glob("tensorboard/*")), child)
    os.killpg(child.pid, signal.SIGTERM)
    child.join()
    assert child.exitcode == 3 and (folder / ".resume" / "state.safetensors").exists()
    start(patient, "stopped").join()
    assert {name: (folder / name).read_bytes() for name in FILES} == unbroken


def one_step_saved(run, name):
    loop = TrainingLoop(run.loader(), run.folder(name))
    loop.stop_requested.set()
    with pytest.raises(Interrupted, match="saved at step 1"):
        loop.run()
    return run.folder(name) / RESUME_STATE


def test_resume_refuses_other_data(run, tmp_path):
    one_step_saved(run, "refusing")
    other = prepared_run(tmp_path, run.backbone, range(1, 7), max_steps=24)
    with pytest.raises(UserError, match="other data"):
        other.train(run.folder("refusing"))


def test_a_state_of_version_1_goes_on_whatever_its_fingerprint(run):
    short = changed(run, max_steps=3)
    state = one_step_saved(short, "old")
    save_state(state, load_file(state), Progress("of data and settings", [123.0], version=1))
    assert saved_step(run.folder("old")) == 1
    old, new = (json.loads((short.train(name) / "training.json").read_text())["loss"] for name in ("old", "new"))
    assert old == [[1, 123.0], *new[1:]]


def test_a_full_disk_is_named_and_the_checkpoint_survives(run):
    short = changed(run, max_steps=3)
    state = one_step_saved(short, "full")
    saved, limits = state.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(saved) // 2, limits[1]))
    try:
        with pytest.raises(UserError, match="is full"):
            short.train("full")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert state.read_bytes() == saved
    assert json.loads((short.train("full") / "training.json").read_text())["steps"] == 3


def test_running_out_of_memory_is_named(run):
    with pytest.raises(UserError, match="ran out of memory"):
        changed(run, decoder_channels=2**40).train("huge")
