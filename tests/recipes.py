"""Follows a recipe of docs/recipes.md in a project, as its reader would."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

from tests.manual import recipe


def follow(project, name, steps=slice(None), port=8000):
    """Returns what the last command printed."""
    output = ""
    for language, shown in recipe(name)[steps]:
        text = shown.replace(":8000", f":{port}")
        if language == "yaml":
            project.configure(**yaml.safe_load(text))
        elif language == "snakemake":
            with (project / "Snakefile").open("a") as snakefile:
                snakefile.write(f"\n{text}")
        else:
            with start(project, text) as shell:
                output = shell.communicate(timeout=600)[0]
            assert shell.returncode == 0 and "Traceback" not in output, output
    return output


def start(project, script):
    """In a shell in which this Python's environment is active."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.Popen(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        cwd=project.folder,
        env=os.environ | project.environment | {"PATH": path, "no_proxy": "127.0.0.1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
