"""Preparing packs of records in worker processes, ahead of the device."""

import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from groundflow.errors import UserError

MAX_WORKERS = 12


def pack[Key](keys: Iterable[Key], tokens: Callable[[Key], int], budget: int) -> Iterator[list[Key]]:
    """Neighbours that fit in `budget` together. One that is longer goes alone."""
    current: list[Key] = []
    room = budget
    for key in keys:
        if current and tokens(key) > room:
            yield current
            current, room = [], budget
        current.append(key)
        room -= tokens(key)
    if current:
        yield current


def default_workers(device: torch.device) -> int:
    """On a CPU, loading would only take cores from the model."""
    if device.type == "cpu":
        return 0
    cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return max(1, min(MAX_WORKERS, cores - 2))


class Prefetcher[Key, Loaded]:
    """Yields `load(key)` for each key, in order, and keeps count of the time spent waiting for it."""

    def __init__(
        self, load: Callable[[Key], Loaded], keys: Iterable[Key], device: torch.device, workers: int | None = None
    ) -> None:
        self.waited = 0.0
        workers = default_workers(device) if workers is None else workers
        self._items: Iterator[_LoadResult] = iter(
            DataLoader(
                _Loading(load),
                sampler=keys,
                batch_size=None,
                num_workers=workers,
                # Started in Python's default way, each worker would import torch again and copy the dataset.
                multiprocessing_context="fork" if workers else None,
                pin_memory=device.type == "cuda",
                worker_init_fn=_outlive_sigterm,
                generator=torch.Generator(),
            )
        )

    def __iter__(self) -> Iterator[Loaded]:
        return self

    def __next__(self) -> Loaded:
        started = time.perf_counter()
        result = next(self._items)
        self.waited += time.perf_counter() - started
        if isinstance(result.content, UserError):
            raise result.content
        return result.content

    def close(self) -> None:
        # They ignore the SIGTERM with which Python would end them at exit, and it would wait for them for ever.
        if stop_workers := getattr(self._items, "_shutdown_workers", None):
            stop_workers()


class _LoadResult:
    """What a worker loaded, or its error. DataLoader passes it on as it is, and calls `pin_memory`."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def pin_memory(self) -> "_LoadResult":
        return _LoadResult(_pinned(self.content))


class _Loading(Dataset):
    def __init__(self, load: Callable[[Any], Any]) -> None:
        self.load = load

    def __getitem__(self, key: Any) -> _LoadResult:
        try:
            return _LoadResult(self.load(key))
        except UserError as error:
            # Raised in a worker, it would reach the user wrapped in a traceback.
            return _LoadResult(error)


def _pinned(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.pin_memory()
    # Frozen classes, such as a prompt, hold long lists and no tensor.
    if is_dataclass(value) and not isinstance(value, type) and not vars(type(value))["__dataclass_params__"].frozen:
        return replace(value, **{field.name: _pinned(getattr(value, field.name)) for field in fields(value)})
    if type(value) in (list, tuple):
        return type(value)(map(_pinned, value))
    return value


def _outlive_sigterm(_: int) -> None:
    """Slurm signals every process, and training needs its workers to finish the step before it saves."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
