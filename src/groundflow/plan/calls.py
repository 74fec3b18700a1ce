"""Making a job's call. Arguments are settled first, so that other processes can make the same call."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from operator import attrgetter
from typing import Any

from groundflow.cache.digests import sha256_value
from groundflow.cache.modules import module_digests
from groundflow.plan.job import Call, Digest, File, Images, Later, Lazy, Model, Output, Revision, Threads, Unkeyed
from groundflow.plan.keys import Keys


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
        case Call():
            return Settled(value.module, value.function, again(value.arguments))
        case Later(call):
            return partial(again(call))
        case dict():
            return {name: again(argument) for name, argument in value.items()}
        case list():
            return [again(argument) for argument in value]
        case File(path) | Images(path):
            return path
        case Output(job, path):
            return keys.entry(job) / path
        case Model(wrapped) | Unkeyed(wrapped):
            return again(wrapped)
        case Lazy(find):
            return again(find())
        case Revision(model):
            return keys.revision(model)
        case Digest(of, modules):
            return sha256_value([keys.digest(of), module_digests(modules)])
        case Threads():
            return threads
    return value


def _made(value: Any) -> Any:
    match value:
        case Settled():
            return value()
        case dict():
            return {name: _made(argument) for name, argument in value.items()}
        case list():
            return [_made(argument) for argument in value]
    return value
