"""Another statistic, kept apart for each of several parts of the samples: groups, buckets, or buckets within groups.

The inner statistic gets each sample's part as the batch's `groups`. Its states gain a first axis of the parts, and the
rows that it keeps gain a list of their parts. All parts share one tally, so the whole stream decides how scores are
read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor

from .._common.errors import InvalidInputError
from .._common.nan_results import Flaw
from .._common.settings import Settings
from .._kernels.batch import (
    PARTS,
    ROWS,
    SUPPORT,
    TABLE,
    TARGETS,
    WEIGHTED,
    WEIGHTED_PARTS,
    Batch,
    by_sample,
    left_out,
    spread_samples,
)
from .._kernels.spec import KernelSpec
from .._kernels.tally import COUNTED, NAN, TALLY
from .._kernels.terms import rows_by_part
from .._metric_state.slots import GROWING, Slot, Values, summed
from .._metric_state.store import Store
from .._metric_state.transaction import Digests
from . import inputs
from .base import Kernel, LazyState, ScoreEvidence, Statistic, Tally
from .classes import Tabulated
from .kept_subsets import KeptSubsets
from .specs import spec_for
from .subsets import Subsets, SummedSubsets
from .token_inputs import kept_tokens


def _checksum_of_targets(batch: Batch, rows: Tensor) -> Tensor:
    """After the rows that it covers. It does not depend on the batches, and changes if samples change their parts."""
    assert batch.groups is not None
    labels, parts = batch.target.long().clamp(min=0), by_sample(batch.groups).long()
    if batch.extra is not None:  # a soft target
        labels = labels + batch.extra.argmax(1)
    of_samples = labels if labels.ndim == 1 else labels.flatten(1).sum(1)
    return torch.stack([rows, (of_samples * parts * parts).sum()])


@dataclass(frozen=True)
class Partitioned(Statistic):
    inner: Statistic
    parts: int
    labelling: tuple[Any, ...]  # what the parts stand for, on which states must agree to be combined

    cheaper: ClassVar[str] = "Use fewer groups or buckets, or a metric with a smaller state."

    def config(self) -> dict[str, Any]:
        own = {"statistic": f"{self.inner.saved_name} in parts", "parts": self.parts}
        return {**self.inner.config(), **own, "groups, buckets and seed": self.labelling}

    # The state

    @property
    def grows(self) -> bool:
        return self.inner.grows

    def nbytes(self) -> int:
        return self.parts * (8 + self.inner.nbytes())

    def _in_parts(self, name: str, slot: Slot) -> Slot:
        if slot.default is None:
            return slot
        if name in (TABLE, WEIGHTED):
            return summed(TALLY + self.parts * self.inner.cells(), dtype=slot.default.dtype, lazy=slot.lazy)
        return replace(slot, default=slot.default.expand(self.parts, *slot.default.shape))

    def slots(self) -> dict[str, Slot]:
        """Parts have no baseline, and so need no SUPPORT."""
        slots = {name: self._in_parts(name, slot) for name, slot in self.inner.slots().items() if name != SUPPORT}
        slots[ROWS] = summed(self.parts)
        if self.grows:
            slots[PARTS] = slots[WEIGHTED_PARTS] = GROWING
        if self._checks_targets:
            slots[TARGETS] = replace(summed(2, lazy=True), in_manifest=True)
        return slots

    @property
    def _checks_targets(self) -> bool:
        """So that `compare` can tell whether two models' buckets hold the same rows."""
        return not self.inner.keeps_targets and self.labelling[1] > 1

    def lazy_state(self, batch: Batch) -> LazyState | None:
        own = self.inner.lazy_state(batch)
        return None if own is None else (own[0], self._in_parts(*own))

    def upgraded(self, values: Values) -> Values:
        return self.inner.upgraded(values)

    def spec(self, device: torch.device) -> KernelSpec:
        return spec_for(self.inner, device).changed(groups=self.parts, per_sample=False)

    # A batch

    @property
    def arranges_tensors(self) -> bool:
        return self.inner.arranges_tensors

    @property
    def joins_the_state(self) -> bool:
        return self.inner.joins_the_state

    @property
    def masks_by_label(self) -> bool:
        return self.inner.masks_by_label

    @property
    def labelled(self) -> tuple[str, ...]:
        return self.inner.labelled

    def arranged(self, given: Batch, sharers: Sequence[Settings], store: Store | None) -> Batch:
        return self.inner.arranged(given, sharers, store)

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        batch = self.inner.prepare(owner, device, given)
        parts, rows = inputs.as_tensor(owner, "groups", given.groups, batch.preds.device).detach(), batch.rows()
        if parts.shape != rows.shape[:1]:
            found = f"there are {len(parts)} groups or clusters, but {len(rows)} samples"
            raise InvalidInputError(f"{owner}: {found}. Pass one for each sample.")
        return batch.detached().with_groups(spread_samples(parts, rows))

    def has_extra_dims(self, batch: Batch) -> bool:
        return self.inner.has_extra_dims(batch)

    def condenses(self, batch: Batch, is_shared: bool) -> bool:
        return self.inner.condenses(batch, is_shared)

    def condensed(self, spec: KernelSpec, batch: Batch, shared: Digests | None) -> Batch:
        return self.inner.condensed(spec, batch, shared)

    def lost_in_condensing(self, spec: KernelSpec, batch: Batch) -> Values:
        if not self._checks_targets:
            return {}
        is_kept, target = kept_tokens(batch, spec.ignore_index), batch.target
        rows = target.new_full((), target.numel(), dtype=torch.int64) if is_kept is None else is_kept.sum()
        kept = Batch(batch.preds, target if is_kept is None else target.where(is_kept, 0), groups=batch.groups)
        return {TARGETS: _checksum_of_targets(kept, rows)}

    def kernel(self, batch: Batch) -> Kernel | None:
        return self.inner.kernel(batch)

    def beside_the_kernel(self, spec: KernelSpec, batch: Batch, clean: bool) -> Values:
        rest = self.inner.beside_the_kernel(spec, batch, clean)
        hides_rows = batch.weight is not None and isinstance(self.inner, Tabulated)  # as its table has only weights
        return {**rest, ROWS: rows_by_part(spec, batch, clean)} if hides_rows else rest

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        own = self.inner.summarise(spec, batch)
        if self._checks_targets and batch.target is not None:
            own = {**own, TARGETS: _checksum_of_targets(batch, own[TABLE][COUNTED : NAN + 1].sum())}
        return own if ROWS in own else {**own, ROWS: rows_by_part(spec, batch, not any(left_out(own[TABLE])))}

    # Results

    @property
    def reads_scale(self) -> bool:
        return self.inner.reads_scale

    @property
    def nan_phrase(self) -> str:
        return self.inner.nan_phrase

    def rules(self, settings: Settings, batch: Batch | None) -> list[str]:
        return self.inner.rules(settings, batch)

    def flaws(self, tally: Tally, stream: Tally) -> list[Flaw]:
        return self.inner.flaws(tally, stream)

    def thinly_proved_logits(self, settings: Settings, values: Values, tally: list[int]) -> list[int]:
        return self.inner.thinly_proved_logits(settings, values, tally)

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Subsets:
        kind = KeptSubsets if self.grows else SummedSubsets
        return kind(self.inner, self.parts, spec_for(self.inner, spec.device), values, evidence, settings)
