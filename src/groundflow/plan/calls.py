"""Making a job's call. Arguments are settled first, so that other processes can make the same call."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from operator import attrgetter
from typing import Any

from groundflow.plan import arguments as kinds
from groundflow.plan.keys import Keys
from groundflow.plan.lookup import feature_key

_LAST: dict[str, Any] = {}


@dataclass(frozen=True)
class Settled:
    """A call whose arguments are paths and values. Results are read in the store, where no rerun can move them."""

    module: str
    function: str
    arguments: dict[str, Any]

    def __call__(self, **more: Any) -> Any:
        return attrgetter(self.function)(import_module(self.module))(**_made(self.arguments), **more)


def settle(value: Any, keys: Keys, threads: int) -> Any:
    again = partial(settle, keys=keys, threads=threads)
    match value:
        case kinds.Call():
            return Settled(value.module, value.function, again(value.arguments))
        case kinds.Deferred(call, kept):
            return partial(_kept, again(call)) if kept else partial(again(call))
        case dict():
            return {name: again(argument) for name, argument in value.items()}
        case list():
            return [again(argument) for argument in value]
        case kinds.File(path) | kinds.Images(path):
            return path
        case kinds.Output(job, path):
            return keys.entry(job).path / path
        case kinds.Model(wrapped) | kinds.NotInKey(wrapped):
            return again(wrapped)
        case kinds.BySource(as_list=True):
            return again(list(keys.expand(value).values()))
        case kinds.BySource() | kinds.FromDisk() | kinds.Settings() | kinds.PixelBudget():
            return again(keys.expand(value))
        case kinds.Revision(model):
            return keys.revision(model)
        case kinds.FeatureKey():
            return feature_key(keys, value)
        case kinds.Threads():
            return threads
    return value


def _kept(call: Settled) -> Any:
    if _LAST.get("call") != call:
        _LAST.clear()  # First, as two models may not fit.
        _LAST.update(made=call(), call=call)
    return _LAST["made"]


def _made(value: Any) -> Any:
    match value:
        case Settled():
            return value()
        case dict():
            return {name: _made(argument) for name, argument in value.items()}
        case list():
            return [_made(argument) for argument in value]
    return value
