"""From raw GUI-grounding data to a trained Seg2Click model and a report."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from groundflow.seg2click.predictor import Predictor

__version__ = "0.1.0"
__all__ = ["Predictor"]


def __getattr__(name: str) -> Any:
    # Lazy, so that planning and the CPU stages never import torch.
    if name == "Predictor":
        from groundflow.seg2click.predictor import Predictor

        return Predictor
    raise AttributeError(f"module 'groundflow' has no attribute {name!r}")
