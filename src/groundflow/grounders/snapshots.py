"""Running each of a model's snapshots over a benchmark."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from groundflow.grounders.base import Grounder
from groundflow.grounders.run import predict


def predict_snapshots(
    load: Callable[..., Grounder], folder_argument: str, snapshots: Path, questions: Path, images: Path, out: Path
) -> None:
    """`load` takes a snapshot as its `folder_argument`. Each one's predictions go into a folder of its name."""
    for snapshot in sorted(snapshots.iterdir()):
        (out / snapshot.name).mkdir(exist_ok=True)
        predict(partial(load, **{folder_argument: snapshot}), questions, images, 0, 1, out / snapshot.name)
