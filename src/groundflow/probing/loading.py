"""The prober's model: one copy a process, whole, and shared with nothing that trains."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Lock

from transformers.integrations import deepspeed

from groundflow.backbones.base import Backbone
from groundflow.backbones.folders import model_folder
from groundflow.backbones.loading import load_chat_backbone
from groundflow.config.base import Precision

_LOADING = Lock()


def frozen_backbone(model: str | Path, max_pixels: int | None, precision: Precision) -> Backbone:
    with _LOADING:
        return _load(str(Path(model).resolve() if Path(model).is_dir() else model), max_pixels, precision)


@cache
def _load(model: str, max_pixels: int | None, precision: Precision) -> Backbone:
    with _outside_zero3():
        return load_chat_backbone(model_folder(model), max_pixels=max_pixels, precision=precision)


@contextmanager
def _outside_zero3() -> Iterator[None]:
    """While a ZeRO-3 config is alive, transformers splits every model that it loads between the ranks.
    It has a way to forget that config, but none to bring it back."""
    config = deepspeed._hf_deepspeed_config_weak_ref
    deepspeed.unset_hf_deepspeed_config()
    try:
        yield
    finally:
        deepspeed._hf_deepspeed_config_weak_ref = config
