"""Keeping torch, which takes many seconds to import, out of the stages that read a model's files but run no model."""

import os
import sys

STAGES = ("select_records", "validate_prefeatures")


def hide_torch() -> None:
    """For the rest of this process. transformers' configs and tokenizers import torch only where they can find it."""
    sys.modules["torch"] = None  # type: ignore[assignment]
    os.environ["TRANSFORMERS_NO_ADVISORY_WARNINGS"] = "1"  # Or the log would say that torch is not installed.
