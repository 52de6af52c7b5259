"""Derive new inputs from the verifier's examples, token by token, for the teacher to label."""

import torch
from torch import Tensor

from honspark.ml.training.network import PADDING

_PARTNER_DISTANCE = 40  # rows; examples this near are mostly of one criterion, site and language
_SPLICE_RATE, _DELETION_RATE, _CONTEXT_SWAP_RATE, _CONTEXT_DROP_RATE = 0.35, 0.25, 0.35, 0.15
_REPLACEMENT_RATE = 0.08  # of the tokens, in half of the inputs
_SYNONYM_COUNT = 6
_SPECIAL_TOKEN_COUNT = 4
_CHUNK_SIZE = 4096


def find_synonyms(embeddings: Tensor) -> Tensor:
    """Return for each row of `embeddings` the nearest others: its inflections, synonyms and translations."""
    vectors = torch.nn.functional.normalize(embeddings - embeddings.mean(0), dim=1)
    chunks = vectors.split(_CHUNK_SIZE)
    return torch.cat([(chunk @ vectors.T).topk(_SYNONYM_COUNT + 1).indices[:, 1:] for chunk in chunks])


def augment_inputs(token_ids: Tensor, segments: Tensor, rows: Tensor, synonyms: Tensor) -> tuple[Tensor, Tensor]:
    """Return the token ids and segments of one new input for each of `rows`, mixed with a nearby row."""
    width, device = segments.shape[1], segments.device

    def draw(column_count: int = 1) -> Tensor:
        return torch.rand(len(rows), column_count, device=device)

    partners = (rows + torch.randint_like(rows, -_PARTNER_DISTANCE, _PARTNER_DISTANCE)) % len(segments)
    own, other, positions = segments[rows], segments[partners], torch.arange(width, device=device)
    own_end, other_end = ((part == 0).sum(1, keepdim=True) - 1 for part in (own, other))  # the end token's position
    cut, kind = 1 + own_end * draw().sqrt(), draw()
    is_spliced, has_deletion = kind < _SPLICE_RATE, kind > 1 - _DELETION_RATE
    is_deleted = has_deletion & (positions > 0) & (positions < cut - 1) & (positions > cut - own_end * draw() / 2)
    is_swapped, has_context = draw() < _CONTEXT_SWAP_RATE, draw() > _CONTEXT_DROP_RATE
    own_quote = ~is_deleted & (~is_spliced | (positions < cut.minimum(own_end)))
    other_quote = is_spliced & (positions >= (other_end * draw().square()).clamp(min=1))
    own = own.where(torch.where(own == 0, own_quote, has_context & ~is_swapped), PADDING)
    other = other.where(torch.where(other == 0, other_quote, has_context & is_swapped), PADDING)

    joined = torch.cat([own, other], 1)
    order = joined.where(joined != PADDING, torch.iinfo(joined.dtype).max).argsort(stable=True)[:, :width]
    tokens = torch.cat([token_ids[rows], token_ids[partners]], 1).gather(1, order)
    is_replaced = (draw() < 0.5) & (draw(width) < _REPLACEMENT_RATE) & (tokens >= _SPECIAL_TOKEN_COUNT)
    replacements = synonyms[tokens, torch.randint_like(tokens, _SYNONYM_COUNT)].to(tokens.dtype)
    return replacements.where(is_replaced, tokens), joined.gather(1, order)
