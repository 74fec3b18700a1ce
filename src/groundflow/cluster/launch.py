"""Starting a job on every rank, through torchrun, on this node or on all the nodes of a Slurm job."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from groundflow.cluster.leaving import leave

_PR_SET_PDEATHSIG = 1


def launch(arguments: list[str], nodes: int, processes: int, threads: int) -> int:
    """Run `rank` with these arguments in every process of every node. Returns the launcher's status."""
    with socket.create_server(("", 0)) as probe:
        port = probe.getsockname()[1]
    options = [f"--nnodes={nodes}", f"--nproc-per-node={processes}", f"--master-port={port}"]
    rank = ["--no-python", *python_module("groundflow.cluster.rank"), *arguments]
    command = [*python_module("groundflow.cluster.node"), *options, *rank]
    if nodes > 1:
        srun = [f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", f"--cpus-per-task={threads}"]
        command = ["srun", *srun, "--kill-on-bad-exit=1", "--unbuffered", *command]
    environment = os.environ | {"OMP_NUM_THREADS": str(max(1, threads // processes))}
    # DeepSpeed builds its operators with ninja, which is beside this Python even where no environment is active.
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    child = subprocess.Popen(command, env=environment)
    # Slurm signals every task itself, and srun would answer a SIGTERM by killing them before they had saved.
    signal.signal(signal.SIGTERM, signal.SIG_IGN if nodes > 1 else lambda *_: child.terminate())
    return child.wait()


def python_module(name: str, python: str = sys.executable) -> list[str]:
    """With -P, so that a user's own file in the working folder cannot stand in for a package."""
    return [python, "-P", "-u", "-m", name]


def node_options() -> list[str]:
    """torchrun's options that only a node itself knows. The first node is the one that called srun."""
    if int(os.environ.get("SLURM_STEP_NUM_NODES", "1")) == 1:
        return ["--node-rank=0", "--master-addr=127.0.0.1"]
    return [f"--node-rank={os.environ['SLURM_NODEID']}", f"--master-addr={os.environ['SLURM_LAUNCH_NODE_IPADDR']}"]


def die_with_parent() -> None:
    """An orphan would keep its GPU, and go on writing where the next attempt does."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


@contextmanager
def as_rank() -> Iterator[None]:
    """Ends the process without Python's shutdown, which aborts if a thread of the process group still holds a tensor.

    torchrun would take that for a failure, and kill the rank that is writing the model.
    """
    die_with_parent()
    status = 0
    try:
        yield
    except SystemExit as ended:
        status = int(ended.code or 0)
    leave(status, clean_up=False)
