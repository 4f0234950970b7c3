"""Plans the CPU's loop over tokens."""

import functools
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ..addresses import LeftToTorchError, address_of, require_plain, span
from ..numba_runtime.launcher import ELEMENTS_PER_THREAD
from ..numba_runtime.library import load
from ..numba_runtime.records import NO_MEMORY, PLAN
from ..numba_runtime.threads import side_by_side
from ..numba_runtime.views import KINDS, precision_of, start_of, view_record
from .options import Digest, TokenOptions, room_for_digest

_SHARES_PER_THREAD = 4  # Ignored tokens cost nothing, so equal shares may take unequal times.


def plan(options: TokenOptions, logits: Tensor, target: Tensor) -> Callable[..., Digest] | None:
    require_plain(logits, target)
    if logits.dtype not in KINDS or target.dtype not in KINDS:
        return None
    tokens, spans, record = target.numel(), (span(logits), span(target)), np.zeros(1, PLAN)
    record["rows"], record["with_softmax"] = tokens, options.with_softmax
    record["classes"] = record["limit"] = logits.shape[-1]
    record["ignore"], record["has_ignore"] = options.ignore_index or 0, options.ignore_index is not None
    for name, tensor in (("preds", logits), ("target", target)):
        record[name] = view_record(KINDS[tensor.dtype], tensor.shape, tensor.stride(), range(tensor.ndim))
    loop, most_threads = load("digest_tokens", precision_of(logits)), logits.numel() // ELEMENTS_PER_THREAD

    def launch(options: TokenOptions, logits: Tensor, target: Tensor) -> Digest:
        inputs = start_of(record), address_of(logits, spans[0]), address_of(target, spans[1]), 0, 0, 0
        numbers, is_kept = room_for_digest(logits, target)
        outputs = 0, address_of(numbers, numbers.nbytes), 0, address_of(is_kept, tokens)
        if (threads := min(most_threads, tokens, torch.get_num_threads())) < 2:
            results = [loop(*inputs, 0, tokens, *outputs)]
        else:
            shares = threads * _SHARES_PER_THREAD
            ends = pairwise(tokens * share // shares for share in range(shares + 1))
            results = side_by_side([functools.partial(loop, *inputs, *each, *outputs) for each in ends], threads)
        if NO_MEMORY in results:
            raise LeftToTorchError
        loss, entropy, rank = numbers.unbind()
        return Digest(loss, entropy, rank, is_kept)

    return launch
