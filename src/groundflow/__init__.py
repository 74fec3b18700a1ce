"""From raw GUI-grounding data to a trained Seg2Click model and a report."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from groundflow.seg2click.predictor import Predictor

__version__ = "0.2.0"
__all__ = ["WORKFLOW", "Predictor"]

PROJECT = Path(__file__).parent / "project"
"""The workflow and its example configs. In a clone these are links to the top level."""
WORKFLOW = str(PROJECT / "Snakefile")
"""For `include:` and `module` in a Snakefile of your own."""


def __getattr__(name: str) -> Any:
    # Lazy, so that planning and the CPU stages never import torch.
    if name == "Predictor":
        from groundflow.seg2click.predictor import Predictor

        return Predictor
    raise AttributeError(f"module 'groundflow' has no attribute {name!r}")
