"""A working folder of a user's, in which tests run Snakemake itself."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import yaml
from PIL import Image, ImageDraw

import groundflow
from groundflow.cache.record import read_record
from groundflow.cluster.adapter.load import loaded

REPOSITORY = Path(__file__).parents[1]
SIZE = (112, 84)


def draw_screen(path, seed):
    """Uncompressed, so that another screen has the same size in bytes."""
    rng = random.Random(seed)
    image = Image.frombytes("RGB", (8, 6), rng.randbytes(144)).resize(SIZE, Image.Resampling.NEAREST)
    ImageDraw.Draw(image).rectangle((20, 14, 40, 28), fill="white")
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, compress_level=0)


def record(image, instruction="open settings"):
    answer = {"from": "gpt", "value": "pyautogui.click(x=0.3, y=0.3)", "bbox_gt": [0.1, 0.1, 0.5, 0.5]}
    return {"image": image, "conversations": [{"from": "human", "value": f"<image> {instruction}"}, answer]}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def plan_of(*files):
    with loaded(files, snakefile=REPOSITORY / "Snakefile") as (project,):
        return project.plan


@dataclass
class Run:
    output: str
    computed: set[str]
    """The jobs that made a new result, and did not just link to a stored one."""

    @property
    def stages(self):
        return {job.partition("/")[0] for job in self.computed}


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.terminal = folder / "terminal.txt"
        self.environment = {}
        self.snakemake = ["-m", "snakemake"]
        self.workflow = REPOSITORY
        """The folder whose Snakefile runs."""

    def __truediv__(self, path):
        return self.folder / path

    def copy(self, folder):
        """As a user would move it: with its links, but with new times and inodes, and without `.snakemake/`."""
        ignore = shutil.ignore_patterns(".snakemake")
        shutil.copytree(self.folder, folder, symlinks=True, ignore=ignore, copy_function=shutil.copy)
        return Project(folder)

    def add_data(self, name, count):
        """Write `<name>/train.json` and `<name>/images/`, and return the settings of a source for them."""
        for number in range(count):
            if not (image := self / f"{name}/images/{number}.png").exists():
                draw_screen(image, f"{name} {number}")
        (self / f"{name}/train.json").write_text(json.dumps([record(f"{number}.png") for number in range(count)]))
        return {"path": f"{name}/train.json", "images": f"{name}/images"}

    def add_benchmark(self, name, count):
        return {"path": self.add_data(name, count)["path"], "layout": "conversations"}

    def configure(self, **sections):
        path = self / "my.yaml"
        self.folder.mkdir(exist_ok=True)
        path.write_text(yaml.safe_dump(_merged(yaml.safe_load(path.read_text()) if path.exists() else {}, sections)))

    def own_code(self):
        """From now on, run a copy of the package, which the test may edit."""
        shutil.copytree(Path(groundflow.__file__).parent, self / "code/groundflow")
        self.environment["PYTHONPATH"] = str(self / "code")
        return self / "code/groundflow"

    def start(self, *arguments, local=True):
        command = [sys.executable, *self.snakemake, *arguments, *(["--cores", "2"] if local else [])]
        command += ["--directory", self.folder, "--configfile", self / "my.yaml"]
        with self.terminal.open("w") as terminal:
            streams = {"stdout": terminal, "stderr": terminal, "stdin": subprocess.DEVNULL}
            environment = os.environ | self.environment
            return subprocess.Popen(command, cwd=self.workflow, env=environment, start_new_session=True, **streams)

    def finish(self, process, fails=False):
        status, output = process.wait(timeout=600), self.terminal.read_text()
        assert bool(status) == fails, output
        assert "Traceback" not in output, output
        return output

    def run(self, *arguments, fails=False, local=True):
        before = self.entries()
        output = self.finish(self.start(*arguments, local=local), fails)
        return Run(output, {read_record(entry).job for entry in self.entries() - before})

    def groundflow(self, *arguments, fails=False):
        command = [sys.executable, "-m", "groundflow", *arguments, "--configfile", "my.yaml"]
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | self.environment, input="", capture_output=True, text=True
        )
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stdout + done.stderr

    def stale(self):
        """Why each stale job is stale, as `groundflow status` says."""
        return dict(re.findall(r"^(\S+)  +(.*)", self.groundflow("status"), re.MULTILINE))

    def make_costly(self, *jobs, hours=2):
        """As if they had taken that long."""
        for job in jobs:
            path = self / f"results/jobs/{job}/run.json"
            path.chmod(0o644)
            path.write_text(json.dumps(json.loads(path.read_text()) | {"seconds": 3600.0 * hours}))

    def entries(self):
        return {path.parent for path in self.folder.glob("store/*/*/run.json") if not path.parent.suffix}

    def record(self, job):
        return read_record(self / f"results/jobs/{job}")


def _merged(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
