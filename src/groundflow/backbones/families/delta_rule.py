"""The gated delta rule in torch's own operations, for where flash-linear-attention is missing.

It gives the same bytes as transformers' version. That one indexes its chunks, so its backward pass fills and adds
several copies of the whole sequence for every chunk, and grows with the square of the length.
"""

import torch
from torch import Tensor
from transformers.models.qwen3_5.modeling_qwen3_5 import l2norm


def delta_rule(*inputs: Tensor, state: Tensor | None, chunk: int, keep_state: bool) -> tuple[Tensor, Tensor | None]:
    """Takes query, key and value, [rows, tokens, heads, width], then log decay and rate, [rows, tokens, heads].

    The tokens are a whole number of chunks. Gives the values that the queries read, and the final state if it is kept.
    """
    query, key, value, decay, rate = inputs
    if (groups := value.shape[2] // key.shape[2]) > 1:
        query, key = query.repeat_interleave(groups, dim=2), key.repeat_interleave(groups, dim=2)
    query, key, value, rate, decay = (
        each.transpose(1, 2).to(torch.float32, memory_format=torch.contiguous_format)
        for each in (query, key, value, rate, decay)
    )
    query, key = l2norm(query), l2norm(key)
    query = query * query.shape[-1] ** -0.5
    written_value, written_key = value * rate[..., None], key * rate[..., None]
    # From here on [rows, heads, chunks, tokens, ...].
    query, key, written_key, written_value, decay = (
        each.unflatten(2, (-1, chunk)) for each in (query, key, written_key, written_value, decay)
    )

    # Within each chunk: what a token writes, less what the earlier ones have already put there.
    so_far = decay.cumsum(3)
    later = torch.ones(chunk, chunk, dtype=torch.bool, device=query.device).triu(1)
    between = (so_far.unsqueeze(4) - so_far.unsqueeze(3)).masked_fill(later, -torch.inf).exp()
    overlap = (written_key @ key.mT) * between
    attention = (query @ key.mT) * between
    written_key = written_key * so_far.exp()[..., None]
    writes = torch.linalg.solve_triangular(overlap, written_value, upper=False, unitriangular=True)
    erases = torch.linalg.solve_triangular(overlap, written_key, upper=False, unitriangular=True)

    # From chunk to chunk, through the state.
    query = query * so_far.exp()[..., None]
    key = key * (so_far[..., -1:] - so_far).exp()[..., None]
    lasting = so_far[..., -1].exp()[..., None, None]
    if state is None:
        state = writes.new_zeros(*key.shape[:2], key.shape[-1], value.shape[-1])
    chunks = list(zip(*(each.unbind(2) for each in (query, key, attention, writes, erases, lasting)), strict=True))
    outputs = []
    for its_query, its_key, its_attention, its_writes, its_erases, its_lasting in chunks:
        change = its_writes - its_erases @ state
        outputs.append((its_query @ state + its_attention @ change).transpose(1, 2))
        if keep_state or len(outputs) < len(chunks):
            state = state * its_lasting + its_key.mT @ change
    return torch.cat(outputs, dim=1).to(inputs[0].dtype), state if keep_state else None
