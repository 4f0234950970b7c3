"""The k wrong rows that give their true class the least probability, for each reading of the scores.

The state is one int64 tensor of (reading, k + 1, column), so that one reduction serves batches, merges and ranks.
Floats are kept as their bits. The last row counts the samples seen, by which a later state's positions are shifted.
Rows whose ids are text have a state of their own, with further columns for its bytes. Their id is a hash of it.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from .._common.devices import CPU, storage_device, transfer
from .._common.errors import InvalidInputError
from .._common.names import is_missing, key_of_name
from .._common.settings import Settings
from .._formulas.mistakes import TEXT_BYTES, packed
from .._kernels import screening
from .._kernels.batch import TABLE, Batch, on_host
from .._kernels.screening import Rows
from .._kernels.spec import KernelSpec
from .._kernels.tally import TALLY
from .._metric_state.slots import Slot, Values
from . import inputs
from .base import ScoreEvidence
from .classes import ClassStatistic, choose
from .columns import array_of, hashed, holds_numbers, with_column
from .counts import Thresholded

WORST, NAMED_WORST = "_worst", "_named_worst"
RANK, ID, TARGET, PREDICTED, CONFIDENCE, IS_POSITION = range(6)  # The lowest rank is the worst.
_COLUMNS = 6
_VACANT = torch.iinfo(torch.int64).max  # the rank of a row that holds no mistake


def _ordered_bits(numbers: Tensor) -> Tensor:
    """int64 in the order of these floats."""
    bits = (numbers.double() + 0.0).view(torch.int64)  # The sum turns -0 into 0.
    return bits.where(bits >= 0, bits ^ _VACANT)


def _worst_first(rows: Tensor, k: int) -> Tensor:
    for column in (ID, RANK):
        order = rows[..., column].argsort(dim=-1, stable=True)
        rows = rows.take_along_dim(order[..., None], -2)
    return rows[..., :k, :]


def _text_ids(owner: str, ids: Any) -> Tensor | None:
    """For each its hash, and then its bytes. None if they are no text."""
    if isinstance(ids, Tensor) or holds_numbers(array := array_of(ids)):
        return None
    items, subject = array.ravel().tolist(), f"{owner}: {with_column('ids', ids)}"
    keys = [None if is_missing(item) else key_of_name(item) for item in items]
    if not any(isinstance(key, str) for key in keys):
        return None
    for odd in (item for item, key in zip(items, keys) if not isinstance(key, str)):
        raise InvalidInputError(f"{subject} must be all text or all integers, but holds {odd!r:.40}.")
    texts = list(map(str, keys))
    encoded = [packed(text) for text in texts]
    if len(longest := max(encoded, key=len)) > TEXT_BYTES:
        raise InvalidInputError(f"{subject} holds {longest[:60]!r}..., and the limit is {TEXT_BYTES - 1} bytes.")
    words = np.array(encoded, f"S{TEXT_BYTES}").view("<i8").reshape(len(texts), -1)
    hashes = np.array([hashed(text) for text in texts], np.uint64).view(np.int64)
    return torch.from_numpy(np.column_stack([hashes, words]))


def keep_worst(states: Tensor) -> Tensor:
    """One state out of several that follow each other in the stream. Former pickles name this function."""
    rows, seen = states[:, :, :-1].clone(), states[:, :, -1:, :1]
    rows[..., ID : ID + 1] += (seen.cumsum(0) - seen) * rows[..., IS_POSITION : IS_POSITION + 1]
    worst = _worst_first(rows.movedim(0, 1).flatten(1, 2), rows.shape[2])
    return torch.cat([worst, states[:, :, -1:].sum(0)], 1)


def _choose_rows(ranks: Tensor, ids: Tensor, k: int) -> Tensor:
    """Where the k lowest ranks are, in order of place. Ties go to the lowest ids, then to the first places.

    It is far quicker than a sort.
    """
    keys = ranks
    for tie_breaker in (ids.clamp(-_VACANT, _VACANT - 1), torch.arange(len(ranks), device=ranks.device)):
        last = keys.topk(k, largest=False, sorted=False).values.max()
        keys = tie_breaker.where(keys == last, _VACANT).where(keys >= last, -_VACANT - 1)
    return keys.topk(k, largest=False, sorted=False).indices.sort().values


@dataclass(frozen=True)
class WorstRows(Thresholded):
    k: int = 1

    saved_name: ClassVar[str] = "WorstRows"
    weighs: ClassVar[bool] = False
    needs_scores: ClassVar[bool] = True
    numbers_rows: ClassVar[bool] = True
    cheaper: ClassVar[str] = "Use a smaller k."

    @property
    def reads_scale(self) -> bool:
        return True

    @property
    def _readings(self) -> tuple[bool, ...]:
        return (False, True) if self.from_logits is None else (self.from_logits,)

    def nbytes(self) -> int:
        return 8 * len(self._readings) * (self.k + 1) * (2 * _COLUMNS + TEXT_BYTES // 8)

    def slots(self) -> dict[str, Slot]:
        empty = torch.zeros(len(self._readings), self.k + 1, _COLUMNS, dtype=torch.int64, device=CPU)
        empty[:, :-1, RANK] = _VACANT
        named = Slot(pad(empty, (0, TEXT_BYTES // 8)), keep_worst, lazy=True)
        return super().slots() | {WORST: Slot(empty, keep_worst), NAMED_WORST: named}

    def spec(self, device: torch.device) -> KernelSpec:
        return replace(self._counting_spec(device, pooled=True, per_sample=True), evidence=True)

    def _fit(self, owner: str, preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        return ClassStatistic._fit(self, owner, preds, target)

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        batch = super().prepare(owner, device, given)
        if given.extra is None:
            return batch
        if (ids := _text_ids(owner, given.extra)) is None:
            ids = inputs.as_tensor(owner, "ids", given.extra, inputs.device_of(CPU, given.extra)).reshape(-1, 1)
        is_whole = not ids.is_floating_point() or (on_host(ids) and bool((ids.frac() == 0).all())) or not len(ids)
        if not is_whole or len(ids) != len(batch.target):
            found = f"{len(ids)} of dtype {ids.dtype} for {len(batch.target)} samples"
            raise InvalidInputError(
                f"{owner}: ids must hold one integer or text for each sample, but there are {found}."
            )
        return batch.changed(extra=transfer(ids.long(), batch.preds.device))

    def _judged(self, spec: KernelSpec, rows: Rows, logits: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's prediction, a number that rises with the probability of its true class, and its confidence."""
        scores = rows.preds
        if not spec.multiclass:
            predicted = scores > spec.cuts(scores.dtype).values[int(logits)].to(scores.device)
            positive = scores.double().sigmoid() if logits else scores.double().clamp(0, 1)
            negative = (-scores.double()).sigmoid() if logits else 1 - positive
            # A logit keeps the order of probabilities that would round to 0.
            truth = scores.where(rows.labels == 1, -scores) if logits else positive.where(rows.labels == 1, negative)
            return predicted.long(), truth, positive.where(predicted, negative)
        scores = scores.clamp(max=torch.finfo(scores.dtype).max)
        top, predicted = scores.max(1, keepdim=True)
        own = scores.gather(1, rows.labels).double()
        if not logits:
            return predicted, own, top.double().clamp(0, 1)
        total = (scores - top).exp_().sum(1, keepdim=True, dtype=torch.float64)
        return predicted, own - top - total.log(), 1 / total

    def _candidates(self, spec: KernelSpec, rows: Rows, ids: Tensor | None, logits: bool) -> Tensor:
        """At most k of a piece's rows, as rows of the state."""
        assert isinstance(rows.table_index, Tensor)
        predicted, truth, confidence = self._judged(spec, rows, logits)
        ranks = _ordered_bits(truth).where(rows.valid & (predicted != rows.labels), _VACANT).flatten()
        samples = rows.table_index.flatten()
        names = samples if ids is None else ids[:, 0][samples]
        chosen = _choose_rows(ranks, names, min(self.k, len(ranks)))
        columns = [ranks, names, rows.labels, predicted, confidence.view(torch.int64)]
        found = pad(torch.stack([column.flatten()[chosen] for column in columns], 1), (0, 1), value=int(ids is None))
        return torch.cat([found, ids[samples[chosen], 1:]], 1) if ids is not None and ids.shape[1] > 1 else found

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        device = batch.preds.device
        tally = torch.zeros(TALLY, dtype=torch.int64, device=device)
        vacant = torch.full((len(self._readings), self.k, 1), _VACANT, device=device)
        words = 0 if batch.extra is None else batch.extra.shape[1] - 1
        worst = pad(vacant, (0, _COLUMNS + words - 1))
        for rows in screening.screen(spec, batch.preds, batch.target):
            tally[: len(rows.tally)] += rows.tally
            found = torch.stack([self._candidates(spec, rows, batch.extra, logits) for logits in self._readings])
            worst = _worst_first(torch.cat([worst, found], 1), self.k)
        return {TABLE: tally, NAMED_WORST if words else WORST: pad(worst, (0, 0, 0, 1), value=len(batch.target))}

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Any:
        state = values[WORST][:, :-1]
        if NAMED_WORST in values:
            state = _worst_first(torch.cat([pad(state, (0, TEXT_BYTES // 8)), values[NAMED_WORST][:, :-1]], 1), self.k)
        state = state.to(storage_device(spec.device, torch.float64))
        rows = state[0] if len(state) == 1 else choose(self.logits(evidence), state.__getitem__)
        confidence = rows[:, CONFIDENCE].contiguous().view(torch.float64)
        return rows[:, ID : PREDICTED + 1].T, confidence, rows[:, RANK] != _VACANT, rows[:, _COLUMNS:]
