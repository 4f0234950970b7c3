"""Means over a language model's tokens. A batch is condensed to a value for each token, and those are plain values."""

import dataclasses
import hashlib
import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from .._common.settings import Settings
from .._formulas.aggregates import Aggregate
from .._kernels import values as plain_values
from .._kernels.batch import ROWS, SUMS, TABLE, Batch, commit_now
from .._kernels.bins import upload
from .._kernels.screening import read_labels
from .._kernels.spec import KernelSpec
from .._kernels.tally import NOT_BINARY, TALLY, WEIGHED
from .._kernels.tokens.options import BAD_ID
from .._kernels.values import reference
from .._kernels.values.options import ValueOptions
from .._metric_state.slots import Slot, Values, summed
from .._metric_state.transaction import Digests
from . import token_inputs
from .base import Kernel, ScoreEvidence, Statistic
from .row_sums import LogLoss
from .token_inputs import ENTROPY, LEAST_VALUE, LOSS, PREDICTED

_TOTAL, _WEIGHT = "_total", "_weight"
# Each metric of a state may have its own `nan_strategy`, so a batch must be open to refusal for a NaN.
_MEAN = ValueOptions((_TOTAL, _WEIGHT), "sum", (LEAST_VALUE, math.inf), None, True)


@dataclass(frozen=True)
class TokenMean(Statistic):
    ignore_index: int | None

    keeps_targets: ClassVar[bool] = False

    def slots(self) -> dict[str, Slot]:
        return super().slots() | dict.fromkeys(_MEAN.states, summed(dtype=torch.float64))

    def spec(self, device: torch.device) -> KernelSpec:
        return super().spec(device).changed(options=_MEAN, ignore_index=self.ignore_index)

    def _fitted(self, owner: str, device: torch.device, given: Batch) -> tuple[Tensor, Tensor]:
        return token_inputs.fitted(owner, device, given, self.token_keyword)

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        found, target = self._fitted(owner, device, given)
        batch = self._with_weight_and_mask(
            owner, Batch(found.detach() if found.requires_grad else found, target), given
        )
        return batch if given.extra is None else batch.changed(extra=batch.preds)

    def condenses(self, batch: Batch, is_shared: bool) -> bool:
        return True

    def condensed(self, spec: KernelSpec, batch: Batch, shared: Digests | None) -> Batch:
        values, is_kept = token_inputs.of_each_token(batch, self.token_keyword, self.ignore_index, shared)
        return Batch(values, None, batch.weight, batch.groups, is_kept)  # type: ignore[arg-type]

    def kernel(self, batch: Batch) -> Kernel | None:
        return plain_values.KERNEL

    def rules(self, settings: Settings, batch: Batch | None) -> list[str]:
        return token_inputs.rules(batch, self.token_keyword, self.ignore_index)

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Aggregate:
        return Aggregate(evidence.tally, values[_TOTAL], values[_WEIGHT])


class TokenEntropies(TokenMean):
    saved_name: ClassVar[str] = "TokenEntropies"
    token_keyword: ClassVar[str] = ENTROPY


@dataclass(frozen=True)
class TokenHits(TokenMean):
    top_k: int

    saved_name: ClassVar[str] = "TokenHits"
    token_keyword: ClassVar[str] = PREDICTED

    def _fitted(self, owner: str, device: torch.device, given: Batch) -> tuple[Tensor, Tensor]:
        return token_inputs.fitted(owner, device, given, PREDICTED, self.top_k)

    def condensed(self, spec: KernelSpec, batch: Batch, shared: Digests | None) -> Batch:
        ranks = super().condensed(spec, batch, shared)
        # A rank gives 1 or 0, and NaN stays. BAD_ID would give infinity, but is the smaller of the two.
        is_hit = (self.top_k - ranks.preds).clamp_(0, 1)
        return ranks.changed(preds=is_hit.minimum(ranks.preds + 1))


@dataclass(frozen=True)
class LossPerByte(TokenMean):
    """The mean of each token's loss for one of its bytes, weighted by its bytes."""

    token_bytes: bytes = dataclasses.field(repr=False)  # an int32 for each id

    saved_name: ClassVar[str] = "LossPerByte"
    token_keyword: ClassVar[str] = LOSS

    def config(self) -> dict[str, Any]:
        return super().config() | {"token_bytes": hashlib.blake2b(self.token_bytes, digest_size=8).hexdigest()}

    @property
    def vocabulary(self) -> int:
        return token_inputs.ids_in(self.token_bytes)

    def spec(self, device: torch.device) -> KernelSpec:
        lengths = upload(np.frombuffer(self.token_bytes, "<i4").astype(np.float32), device)
        return super().spec(device).changed(options=_MEAN._replace(factor_by_label=lengths))

    def _fitted(self, owner: str, device: torch.device, given: Batch) -> tuple[Tensor, Tensor]:
        found, target = super()._fitted(owner, device, given)
        if given.extra is None:
            token_inputs.require_entry_for_each_id(owner, self.token_bytes, found)
        return found, target

    def condensed(self, spec: KernelSpec, batch: Batch, shared: Digests | None) -> Batch:
        losses = super().condensed(spec, batch, shared)
        ids, is_known = read_labels(batch.target, self.vocabulary)
        lengths = spec.options.factor_by_label.to(ids.device).take(ids).where(is_known, 1)
        has_bytes, per_byte = lengths > 0, losses.preds.where(is_known, BAD_ID) / lengths
        is_kept = has_bytes if losses.mask is None else has_bytes & losses.mask
        return Batch(per_byte, lengths, batch.weight, batch.groups, is_kept)

    def rules(self, settings: Settings, batch: Batch | None) -> list[str]:
        return token_inputs.rules(batch, LOSS, self.ignore_index, self.vocabulary)


class TokenLogLoss(LogLoss):
    """The log loss of scores that have their classes last. Each batch says how many there are.

    It is the only one of these that also takes probabilities and keeps a graph. That takes the log loss's own kernels,
    which also serve where no other metric and no group could gain from a digest.
    """

    token_keyword: ClassVar[str] = LOSS

    @property
    def labelled(self) -> tuple[str, ...]:
        return ()

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        found, target = token_inputs.fitted(owner, device, given, LOSS)
        if given.extra is None:
            return self._with_weight_and_mask(owner, Batch(found.movedim(-1, 1), target), given)
        return self._with_weight_and_mask(owner, Batch(found, target), given).changed(extra=found)

    def condenses(self, batch: Batch, is_shared: bool) -> bool:
        gains = bool(self.from_logits) and (is_shared or batch.groups is not None) and not self.needs_torch(batch)
        return gains or batch.extra is not None

    def _with_classes_last(self, batch: Batch) -> Batch:
        return batch if batch.extra is not None else batch.changed(preds=batch.preds.movedim(1, -1))

    def condensed(self, spec: KernelSpec, batch: Batch, shared: Digests | None) -> Batch:
        losses, is_kept = token_inputs.of_each_token(self._with_classes_last(batch), LOSS, self.ignore_index, shared)
        return Batch(losses, None, batch.weight, batch.groups, is_kept)  # type: ignore[arg-type]

    def kernel(self, batch: Batch) -> Kernel | None:
        return None if batch.target is None else super().kernel(batch)

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        if batch.target is not None:
            return super().summarise(spec, batch)
        own = self._mean_of_losses(spec.variant(options=_MEAN), batch)
        own[TABLE][NOT_BINARY : WEIGHED + 1] = 0  # Here these cells are evidence of logits.
        sums = torch.stack([own.pop(_WEIGHT), own.pop(_TOTAL)], -1).unsqueeze(-2)
        return {**own, SUMS: sums if self.from_logits is not None else torch.cat([sums, sums], -2)}

    def _mean_of_losses(self, spec: KernelSpec, losses: Batch) -> dict[str, Tensor]:
        if self.needs_torch(losses):
            return reference.summarise(spec, losses)
        zeros, parts = losses.preds.new_zeros, (spec.groups,) if spec.groups else ()
        own = {name: zeros(parts, dtype=torch.float64) for name in _MEAN.states}
        own[TABLE] = zeros(TALLY, dtype=torch.int64)
        if spec.groups:
            own[ROWS] = zeros(parts, dtype=torch.int64)
        commit_now(plain_values.KERNEL.run(spec, losses, own))
        return own

    def rules(self, settings: Settings, batch: Batch | None) -> list[str]:
        found = token_inputs.rules(batch and self._with_classes_last(batch), LOSS, self.ignore_index)
        return [*found, "With from_logits=False, scores must be probabilities"] if self.from_logits is False else found
