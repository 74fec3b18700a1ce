"""Runs texts past their views: a view is encoded once, and each of its texts is a branch of one prompt."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256

from PIL import Image
from torch import Tensor

from groundflow.backbones.base import Backbone
from groundflow.backbones.clips import Clip, joined
from groundflow.backbones.grid import Pixels, Vision
from groundflow.backbones.packing.prefetch import pack
from groundflow.backbones.prompt import Prompt
from groundflow.data.images import to_rgb

View = Image.Image | Clip
Show = Callable[[View], tuple[Prompt, list[Pixels]]]
"""Gives the prompt up to the end of a view, and the parts whose features fill its slots."""


@dataclass(frozen=True)
class Encoded:
    """A view, ready for any text."""

    opening: Prompt
    vision: Vision


def branch_states(
    backbone: Backbone, show: Show, views: Sequence[View], branches: Sequence[list[int]], budget: int
) -> Iterator[tuple[int, Tensor]]:
    """The number of each branch and its final states, in passes of about `budget` tokens."""
    shown = ((show(views[numbers[0]]), numbers) for numbers in _equal_views(views))
    for batch in pack(shown, lambda item: len(item[0][0]) + sum(len(branches[n]) for n in item[1]), budget):
        encoded = _encode(backbone, [inputs for inputs, _ in batch])
        yield from states_after(backbone, zip(encoded, (n for _, n in batch), strict=True), branches, budget)


def encode(backbone: Backbone, show: Show, view: View) -> Encoded:
    return _encode(backbone, [show(view)])[0]


def encode_each(backbone: Backbone, show: Show, views: Sequence[View], budget: int) -> list[Encoded]:
    """For views that several passes will need. Equal views share one encoding."""
    shown = ((show(views[numbers[0]]), numbers) for numbers in _equal_views(views))
    found: dict[int, Encoded] = {}
    for batch in pack(shown, lambda item: len(item[0][0]), budget):
        for encoded, (_, numbers) in zip(_encode(backbone, [inputs for inputs, _ in batch]), batch, strict=True):
            found |= dict.fromkeys(numbers, encoded)
    return [found[number] for number in range(len(views))]


def by_view(views: Sequence[Encoded]) -> list[tuple[Encoded, list[int]]]:
    """Each distinct view, with the places where it stands."""
    places = defaultdict(list)
    for number, view in enumerate(views):
        places[id(view)].append(number)
    return [(views[numbers[0]], numbers) for numbers in places.values()]


def states_after(
    backbone: Backbone, views: Iterable[tuple[Encoded, list[int]]], branches: Sequence[list[int]], budget: int
) -> Iterator[tuple[int, Tensor]]:
    """As `branch_states`, from encoded views and the numbers of their branches."""
    forks = (
        (view.opening.fork([branches[n] for n in some]), view.vision, some)
        for view, numbers in views
        # A view that fills the budget by itself must not be run again for every branch.
        for some in pack(numbers, lambda n: len(branches[n]), max(budget - len(view.opening), budget // 2))
    )
    for batch in pack(forks, lambda fork: len(fork[0]), budget):
        prompts, visions, groups = zip(*batch, strict=True)
        for prompt, numbers, states in zip(prompts, groups, backbone.language(prompts, visions), strict=True):
            own = states[len(prompt.trunk) :].split([len(branch) for branch in prompt.branches])
            yield from zip(numbers, own, strict=True)


def _equal_views(views: Sequence[View]) -> list[list[int]]:
    contents = {key: _content(view) for key, view in {id(view): view for view in views}.items()}
    groups = defaultdict(list)
    for number, view in enumerate(views):
        groups[contents[id(view)]].append(number)
    return list(groups.values())


def _content(view: View) -> tuple[object, ...]:
    if isinstance(view, Clip):
        return view.size, view.fps, sha256(view.frames.cpu().numpy().tobytes()).digest()
    return view.size, sha256(to_rgb(view).tobytes()).digest()


def _encode(backbone: Backbone, inputs: Sequence[tuple[Prompt, list[Pixels]]]) -> list[Encoded]:
    features = iter(backbone.vision([part for _, parts in inputs for part in parts]))
    return [Encoded(opening, joined([next(features) for _ in parts])) for opening, parts in inputs]
