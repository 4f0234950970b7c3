"""The one way of a batch into a statistic's state: its checks, then its kernel.

For a small batch the checks cost more than the kernel. They depend only on the batch's layout, so a layout that has
passed them keeps its plan. A lone metric, a collection, a group, `forward` and a function differ only in the
destination that they hand over.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from .._common.devices import CPU, has_float64, moved
from .._kernels import masking
from .._kernels.addresses import LeftToTorchError, is_plain
from .._kernels.batch import TABLE, Batch, Staged, State, layout_of, left_out
from .._kernels.dispatch import AddressLaunch
from .._kernels.masking.options import MASKED, masking_for
from .._kernels.spec import KernelSpec
from .._metric_state.transaction import Transaction, all_or_none
from .._statistics.base import LazyState, Statistic
from .._statistics.specs import spec_for
from .destinations import Destination, OwnState, Traits

_MOST_PLANS = 512
_MaskedTarget: TypeAlias = Callable[[Tensor, Tensor], Tensor]  # of a target and its mask


class _Plan(NamedTuple):
    """What is left to do for a layout that has passed its checks. Its spec holds it, so it must not hold the spec."""

    launch: Callable[..., Staged]
    lazy: LazyState | None
    traits: Traits | None  # unless they are the usual ones


class Accumulator:
    def __init__(self, owner: str, statistic: Statistic, device: torch.device) -> None:
        self.owner, self.statistic, self.slots = owner, statistic, statistic.slots()
        self.arranges_tensors = statistic.arranges_tensors
        self.is_reusable = True  # False once it has made constants under a fake mode or within `torch.func`
        self._keep_spec_on(device)

    def spec_on(self, device: torch.device) -> KernelSpec:
        """With its constants on that device. A traced step cannot make those, and uploads others as it goes."""
        if self._spec.device != device and not torch.compiler.is_compiling():
            self._keep_spec_on(device)
        return self._spec

    def _keep_spec_on(self, device: torch.device) -> None:
        self._spec = spec_for(self.statistic, device)
        self._plans: dict[Hashable, _Plan] = self._spec.checked_layouts
        self.is_reusable = self.is_reusable and all(map(is_plain, self._spec.constants()))

    def checked(self, given: Batch, home: torch.device) -> Batch:
        """`home` is for inputs that are not tensors."""
        return self.statistic.prepare(self.owner, home, given)

    def stage(self, work: Transaction, given: Batch, destination: Destination) -> tuple[int, int]:
        """Returns the bad and the NaN rows if the host knows them without waiting, else zeros."""
        is_special = work.digests is not None or (destination.keeps_graph and self.statistic.needs_torch(given))
        layout = None if is_special else layout_of(given)
        if layout is None or (plan := self._plans.get(layout)) is None:
            return self._check_and_stage(work, given, destination, layout)
        (launch, lazy, traits), spec = plan, self._spec
        try:
            staged = launch(spec, given, destination.tensors(work, spec.device, lazy))
        except LeftToTorchError:  # A layout does not show all, such as that a tensor has lost its memory.
            return self._check_and_stage(work, given, destination, None)
        if traits is not None:
            destination.note(work, traits)
        return work.enter(staged)

    def _check_and_stage(
        self, work: Transaction, given: Batch, destination: Destination, layout: Hashable
    ) -> tuple[int, int]:
        statistic, batch = self.statistic, self.checked(given, destination.device)
        if statistic.differentiable and not destination.keeps_graph:
            batch = batch.detached()
        device = destination.device if statistic.joins_the_state else batch.preds.device
        destination.follow(device)
        destination.note(work, self._traits(batch))
        if not batch.rows().numel():
            return 0, 0
        if not statistic.condenses(batch, work.digests is not None):
            is_plannable = layout is not None and _is_view_of(batch, given)
            return self._stage_on(device, work, batch, destination, layout if is_plannable else None)
        spec, work.digests = self.spec_on(device), work.digests and work.digests.for_batch(given)
        rows = self._stage_on(device, work, statistic.condensed(spec, batch, work.digests), destination, None)
        if lost := statistic.lost_in_condensing(spec, batch):
            destination.take(work, lost)
        return rows

    def _stage_on(
        self, device: torch.device, work: Transaction, batch: Batch, destination: Destination, layout: Hashable
    ) -> tuple[int, int]:
        """On that device, or on the CPU if it lacks the precision."""
        statistic = self.statistic
        if has_float64(device) or not (statistic.needs_float64 or batch.weight is not None):
            has_a_plan = layout is not None and statistic.kernel(batch) is not None
            plan_under = layout if has_a_plan else None
            return self._stage_checked(work, self.spec_on(device), batch, destination, plan_under)
        on_cpu = OwnState(self.slots, CPU)
        rows = all_or_none(self._stage_checked, spec_for(statistic, CPU), batch.on_cpu(), on_cpu, None)
        destination.take(work, moved(on_cpu.added, device))
        return rows

    def _stage_checked(
        self, work: Transaction, spec: KernelSpec, batch: Batch, destination: Destination, layout: Hashable
    ) -> tuple[int, int]:
        """Keeps a plan under `layout`, if that is given and one launch does all the work."""
        statistic, counted, masked_target = self.statistic, batch, None
        if batch.mask is not None and batch.target is not None and statistic.masks_by_label:
            spec, counted, masked_target = _with_mask_as_label(spec, batch)
        if (kernel := statistic.kernel(counted)) is None:
            added = statistic.summarise(spec, counted)
            destination.take(work, added)
            return left_out(added[TABLE])
        lazy = statistic.lazy_state(counted)
        tensors = destination.tensors(work, batch.preds.device, lazy)
        bad, nan = work.enter(kernel.run(spec, counted, tensors))
        if rest := statistic.beside_the_kernel(spec, counted, not (bad or nan)):
            destination.take(work, rest)
        elif layout is not None and isinstance(launch := kernel.known_launch(spec, counted, tensors), AddressLaunch):
            traits = self._traits(batch)
            if counted is batch:
                self._keep(layout, _Plan(launch.__call__, lazy, traits if any(traits) else None))
            elif masked_target is not None:
                masking_first = functools.partial(_launch_masked, masked_target, launch.__call__)
                self._keep(layout, _Plan(masking_first, lazy, traits if any(traits) else None))
        return bad, nan

    def _keep(self, layout: Hashable, plan: _Plan) -> None:
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        self._plans[layout] = plan

    def _traits(self, batch: Batch) -> Traits:
        return Traits(self.statistic.has_extra_dims(batch), batch.preds.dtype == torch.float64)


def _with_mask_as_label(spec: KernelSpec, batch: Batch) -> tuple[KernelSpec, Batch, _MaskedTarget | None]:
    """A spec that ignores a label, the batch with that label in its masked rows, and any tuned way to do it again."""
    spec = spec.variant(ignore_index=MASKED) if spec.ignore_index is None else spec
    assert spec.ignore_index is not None
    options = masking_for(spec.ignore_index)
    counted = batch.changed(target=masking.KERNEL.run(options, batch.target, batch.mask), mask=None)
    launch = masking.KERNEL.known_launch(options, batch.target, batch.mask)
    return spec, counted, launch and functools.partial(launch, options)


def _launch_masked(
    masked_target: _MaskedTarget, launch: Callable[..., Staged], spec: KernelSpec, given: Batch, state: State
) -> Staged:
    assert given.mask is not None
    return launch(spec, Batch(given.preds, masked_target(given.target, given.mask), given.weight, given.groups), state)


def _is_view_of(batch: Batch, given: Batch) -> bool:
    """Whether the checks have copied nothing, so that a kernel finds each tensor where the given one starts."""
    return all(ours is theirs or _start_alike(ours, theirs) for ours, theirs in zip(batch, given))


def _start_alike(ours: Any, theirs: Any) -> bool:
    if not (is_plain(ours) and is_plain(theirs)):
        return False
    return bool((ours.device, ours.data_ptr(), ours.dtype) == (theirs.device, theirs.data_ptr(), theirs.dtype))
