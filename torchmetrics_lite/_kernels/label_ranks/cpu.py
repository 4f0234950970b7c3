"""Plans the CPU's loops for ranks. They leave a batch with any bad or NaN entry to torch."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..addresses import LeftToTorchError, address_of, require_plain, span
from ..numba_runtime.library import load
from ..numba_runtime.records import NO_MEMORY
from ..numba_runtime.views import KINDS, label_plan, precision_of, start_of, view_record
from ..screening import is_outside
from ..tally import COUNTED, TALLY
from .options import Ranks, RankSpec, width

_MOST_DEPTH = 100


def _are_probabilities(scores: Tensor) -> bool:
    return not is_outside(torch.stack(scores.aminmax()).double()).any()


def plan(spec: RankSpec, scores: Tensor, target: Tensor) -> Callable[..., Ranks] | None:
    require_plain(scores, target)
    depth, (examples, labels), spans = spec.options.depth, scores.shape, (span(scores), span(target))
    if (depth or 0) > _MOST_DEPTH or scores.dtype not in KINDS or target.dtype not in KINDS:
        return None
    record = label_plan(spec, None)
    record["classes"], record["top_k"] = labels, depth or 0
    for name, tensor in (("preds", scores), ("target", target)):
        record[name] = view_record(KINDS[tensor.dtype], tensor.shape, tensor.stride(), (0, 1))
    loop = load("measure_ranks" if depth is None else "find_best_labels", precision_of(scores))

    def launch(spec: RankSpec, scores: Tensor, target: Tensor) -> Ranks:
        inputs = address_of(scores, spans[0]), address_of(target, spans[1]), 0, 0, 0
        if spec.from_logits is False and not _are_probabilities(scores):
            raise LeftToTorchError
        tally, rows, found = np.zeros(TALLY, np.int64), np.zeros(examples, np.int64), np.zeros((examples, width(spec)))
        if loop(start_of(record), *inputs, 0, examples, 0, start_of(found), 0, start_of(rows)) in (0, NO_MEMORY):
            raise LeftToTorchError
        tally[COUNTED] = rows.sum()
        return Ranks(torch.from_numpy(tally), torch.from_numpy(rows), torch.from_numpy(found))

    return launch
