"""Rules for which tokens may come next, as a logits processor for transformers' `generate`.

rules = [forbid([pad]), allow([bracket], at(0)), allow(digits, Span(stop=3, after=[bracket]))]
model.generate(input_ids, logits_processor=[Constraints(rules, prompt_length=input_ids.shape[1])])
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import LogitsProcessor

Bound = int | Sequence[int | None] | Tensor | None
"""One index for all rows, or one for each. None is an open end."""

_NEVER = 2**62


class NoTokenLeft(ValueError):
    """The rules contradict each other, or an earlier processor."""


@dataclass(frozen=True, init=False)
class Span:
    """The tokens at `start <= index < stop`.

    Index 0 is the first token after the prompt or, given `after`, after each generated token of that set.
    """

    start: tuple[int, ...]
    stop: tuple[int, ...]
    after: frozenset[int] | None

    def __init__(self, start: Bound = None, stop: Bound = None, after: Iterable[int] | None = None) -> None:
        object.__setattr__(self, "start", _by_row(start, open_end=0))
        object.__setattr__(self, "stop", _by_row(stop, open_end=_NEVER))
        object.__setattr__(self, "after", None if after is None else _token_set(after))


class Rule(NamedTuple):
    """Applies where all of its spans hold; with none, always."""

    tokens: frozenset[int]
    spans: tuple[Span, ...]
    allows: bool


def at(index: int, after: Iterable[int] | None = None) -> Span:
    return Span(index, index + 1, after)


def allow(tokens: Iterable[int], *spans: Span) -> Rule:
    """Allow only these tokens."""
    return Rule(_token_set(tokens), spans, allows=True)


def forbid(tokens: Iterable[int], *spans: Span) -> Rule:
    return Rule(_token_set(tokens), spans, allows=False)


class _Tables(NamedTuple):
    """Each token that a rule names has a column. All other tokens share column 0."""

    column_of_token: Tensor
    triggers: Tensor  # [spans, columns]
    from_prompt: Tensor  # [spans]
    bounds: Tensor  # [spans, start and stop, rows or 1]
    needs: Tensor  # [spans, rules]
    bans: Tensor  # [rules, columns]


class Constraints(LogitsProcessor):
    """Any number of rules, applied to a whole batch in a fixed number of tensor operations."""

    def __init__(self, rules: Sequence[Rule], prompt_length: int = 0) -> None:
        self.prompt_length = prompt_length
        self._tables = _tabulate(rules)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        allowed = self.allowed(input_ids[:, self.prompt_length :], scores.shape[-1])
        scores = scores.masked_fill(~allowed, -torch.inf)
        _require_a_token(~scores.isneginf(), input_ids.shape[1] - self.prompt_length)
        return scores

    def allowed(self, generated: Tensor, vocabulary: int) -> Tensor:
        """Which tokens may follow those generated so far: [rows, vocabulary]."""
        rows, length = generated.shape
        device = generated.device
        tables = self._tables = _Tables(*(table.to(device) for table in self._tables))
        last = len(tables.column_of_token) - 1

        stated_rows = tables.bounds.shape[-1]
        if rows % stated_rows:
            raise ValueError(f"A span has bounds for {stated_rows} rows, but the batch has {rows}.")
        # `generate` repeats each row for its beams and return sequences.
        start, stop = tables.bounds.repeat_interleave(rows // stated_rows, dim=-1)[..., None].unbind(1)

        triggered = tables.triggers[:, tables.column_of_token[generated.clamp(max=last)]]
        anchors = torch.cat([tables.from_prompt[:, None, None].expand(-1, rows, 1), triggered], dim=-1)
        index = torch.arange(length, -1, -1, device=device)
        holds = (anchors & (start <= index) & (index < stop)).any(-1).T
        applies = (~holds).float() @ tables.needs == 0
        unbanned = applies.float() @ tables.bans == 0
        allowed = unbanned[:, tables.column_of_token[torch.arange(vocabulary, device=device).clamp(max=last)]]
        _require_a_token(allowed, length)
        return allowed


def _tabulate(rules: Sequence[Rule]) -> _Tables:
    spans = list(dict.fromkeys(span for rule in rules for span in rule.spans))
    token_sets = {rule.tokens for rule in rules} | {span.after or frozenset() for span in spans}
    named = torch.tensor(sorted(frozenset().union(*token_sets)), dtype=torch.long)
    column_of_token = torch.zeros(int(named[-1]) + 2 if len(named) else 1, dtype=torch.long)
    column_of_token[named] = torch.arange(1, len(named) + 1)

    set_number = {tokens: number for number, tokens in enumerate(token_sets)}
    members = torch.zeros(len(token_sets), len(named) + 1, dtype=torch.bool)
    for tokens, number in set_number.items():
        members[number, column_of_token[list(tokens)]] = True

    row_counts = {len(bound) for span in spans for bound in (span.start, span.stop)} - {1}
    if len(row_counts) > 1:
        raise ValueError(f"The spans disagree on the number of rows: {sorted(row_counts)}.")
    rows = max(row_counts, default=1)
    bounds = [[bound * (rows // len(bound)) for bound in (span.start, span.stop)] for span in spans]

    span_number = {span: number for number, span in enumerate(spans)}
    needs = torch.zeros(len(spans), len(rules))
    needs[
        [span_number[span] for rule in rules for span in rule.spans],
        [number for number, rule in enumerate(rules) for _ in rule.spans],
    ] = 1
    allows = torch.tensor([rule.allows for rule in rules], dtype=torch.bool)
    return _Tables(
        column_of_token,
        triggers=members[[set_number[span.after or frozenset()] for span in spans]],
        from_prompt=torch.tensor([span.after is None for span in spans], dtype=torch.bool),
        bounds=torch.tensor(bounds, dtype=torch.long).view(len(spans), 2, rows),
        needs=needs,
        bans=(members[[set_number[rule.tokens] for rule in rules]] ^ allows[:, None]).float(),
    )


def _require_a_token(allowed: Tensor, index: int) -> None:
    stuck = ~allowed.any(-1)
    if stuck.any():
        raise NoTokenLeft(f"No token is allowed at index {index} in rows {stuck.nonzero()[:, 0].tolist()}.")


def _by_row(bound: Bound, open_end: int) -> tuple[int, ...]:
    given = bound.tolist() if isinstance(bound, Tensor) else bound
    indices = tuple(open_end if i is None else i for i in (given if isinstance(given, Sequence) else [given]))
    if not indices or min(indices) < 0:
        raise ValueError(f"A span's bounds count from 0, with None for an open end; got {bound}.")
    return indices


def _token_set(tokens: Iterable[int]) -> frozenset[int]:
    ids = frozenset(map(int, tokens))
    if min(ids, default=0) < 0:
        raise ValueError(f"Token ids cannot be negative; got {min(ids)}.")
    return ids
