"""The digest in torch operations, a few tokens at a time."""

import torch
from torch import Tensor

from ..._common.devices import has_float64
from ..screening import not_ignored, piece_size, read_labels, widen
from .options import BAD_ID, Digest, TokenOptions, precision_for


def _of_piece(options: TokenOptions, logits: Tensor, ids: Tensor) -> Tensor:
    logits, ids = widen(logits), ids.unsqueeze(-1)
    own, top = logits.gather(-1, ids), logits.amax(-1, keepdim=True)
    is_earlier = torch.arange(logits.shape[-1], device=logits.device) < ids
    loss = entropy = rank = torch.where(is_earlier, logits >= own, logits > own).sum(-1).to(logits.dtype)
    if options.with_softmax:
        gaps = (logits - top).nan_to_num(0, neginf=-torch.inf)  # Equal infinities have no gap.
        shares, wide = gaps.exp(), torch.float64 if has_float64(logits.device) else logits.dtype
        total = shares.sum(-1, dtype=wide)
        loss = total.log() - gaps.gather(-1, ids)[..., 0]
        entropy = total.log() - (shares * gaps).nansum(-1, dtype=wide) / total
    numbers = torch.stack([number.to(logits.dtype) for number in (loss, entropy, rank)])
    return numbers.where(top[..., 0] > -torch.inf, torch.nan)


def digest(options: TokenOptions, logits: Tensor, target: Tensor) -> Digest:
    samples, tokens, vocabulary = logits.shape
    ids, is_known = read_labels(target, vocabulary)
    if torch.compiler.is_compiling():
        numbers = _of_piece(options, logits, ids)
    else:
        numbers = logits.new_empty((3, samples, tokens), dtype=precision_for(logits))
        across = min(tokens, max(1, piece_size(logits) // vocabulary))
        down = max(1, piece_size(logits) // (vocabulary * across))
        for i in range(0, samples, down):
            for j in range(0, tokens, across):
                piece = slice(i, i + down), slice(j, j + across)
                numbers[:, piece[0], piece[1]] = _of_piece(options, logits[piece], ids[piece])
    is_kept = torch.ones_like(is_known) if options.ignore_index is None else not_ignored(target, options.ignore_index)
    loss, entropy, rank = numbers.where(is_known & is_kept, BAD_ID).unbind()
    return Digest(loss, entropy, rank, is_kept)
