"""What all statistics have in common."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual
from typing_extensions import Self

from .._common.devices import concatenate, is_traced, storage_device
from .._common.errors import InvalidInputError
from .._common.nan_results import Flaw
from .._common.settings import Settings
from .._kernels.batch import TABLE, Batch, Staged
from .._kernels.dispatch import Family
from .._kernels.modes import NUMBERS
from .._kernels.spec import KernelSpec
from .._kernels.tally import TALLY
from .._metric_state.slots import Slot, Values, summed
from .._metric_state.store import MOST_STATE_BYTES, Store
from .._metric_state.transaction import Digests
from . import inputs

Kernel: TypeAlias = Family[KernelSpec, Staged]
Tally: TypeAlias = Any  # a list, or a tensor that is left on the device where fetching it would wait
LazyState: TypeAlias = tuple[str, Slot]  # its name, and a slot whose default has the shape that a batch needs

SMALL_TABLE = 1 << 14  # cells, up to which the host reads a table out faster than a device


class ScoreEvidence(NamedTuple):
    """What is known of all scores so far, which decides how any of them are read."""

    tally: Tally
    double: bool  # whether any were float64
    arrays: bool = False  # whether counts may be read out as NumPy arrays


@dataclass(frozen=True)
class Statistic(ABC):
    """What a metric keeps of its batches. Its fields are all that affects this, so equal ones can share a state.

    A batch passes `arranged`, `prepare`, perhaps `condensed`, and then either its `kernel` or `summarise`. `read` gives
    the result.
    """

    saved_name: ClassVar[str]  # in checkpoints, so it never changes
    weighs: ClassVar[bool] = True
    differentiable: ClassVar[bool] = False
    needs_float64: ClassVar[bool] = True  # to count an unweighted batch
    keeps_targets: ClassVar[bool] = True  # whether its read-out shows what the targets were, if there are any
    numbers_rows: ClassVar[bool] = False  # whether samples without ids are known by their position in the stream
    token_keyword: ClassVar[str] = ""  # of a language model's metric: the one that can stand in for logits
    cheaper: ClassVar[str] = "Use fewer classes."

    def unless_too_large(self, owner: str) -> Self:
        if (size := self.nbytes()) > MOST_STATE_BYTES:
            raise ValueError(f"{owner}: its state would take {size / 2**30:,.1f} GiB, over 8 GiB. {self.cheaper}")
        return self

    def config(self) -> dict[str, Any]:
        return {"statistic": self.saved_name, **dataclasses.asdict(self)}

    # The state

    @property
    def grows(self) -> bool:
        return False

    def cells(self) -> int:
        """The length of the fixed-size table, without the tally."""
        return 0

    def nbytes(self) -> int:
        return 8 * self.cells()

    def slots(self) -> dict[str, Slot]:
        return {TABLE: summed(TALLY + self.cells())}

    def lazy_state(self, batch: Batch) -> LazyState | None:
        """A state that is absent until a batch like this one comes, and that its kernel adds to."""
        return None

    def upgraded(self, values: Values) -> Values:
        """The states of an unpickled metric, which an earlier release may have kept in another form."""
        return values

    def spec(self, device: torch.device) -> KernelSpec:
        return KernelSpec(device, NUMBERS, 1)

    # A batch

    @property
    def arranges_tensors(self) -> bool:
        """Whether `arranged` must also see a batch whose preds and target are tensors already."""
        return False

    @property
    def joins_the_state(self) -> bool:
        """Whether a batch on another device goes to the state's, in place of being refused."""
        return False

    @property
    def masks_by_label(self) -> bool:
        """Whether its kernels take a mask as a label that is ignored."""
        return False

    @property
    def labelled(self) -> tuple[str, ...]:
        """The fields of a batch that may hold class labels."""
        return ()

    def arranged(self, given: Batch, sharers: Sequence[Settings], store: Store | None) -> Batch:
        """The batch as the metrics that share the state take it."""
        return given

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        """Checks shapes and dtypes. `device` is for inputs that are not tensors yet."""
        preds, target = inputs.as_tensors(owner, given.preds, given.target, device)
        if preds.requires_grad and not self.differentiable:
            preds = preds.detach()
        preds, target = self._fit(owner, preds, target.detach() if target.requires_grad else target)
        return self._with_weight_and_mask(owner, Batch(preds, target), given)

    def _fit(self, owner: str, preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        return inputs.fit_numbers(owner, preds, target)

    def _with_weight_and_mask(self, owner: str, batch: Batch, given: Batch) -> Batch:
        rows, weight, mask = batch.rows(), given.weight, given.mask
        if weight is not None:
            if not self.weighs:
                raise InvalidInputError(f"{owner} cannot weigh rows, so it does not take sample_weight.")
            weight = inputs.as_tensor(owner, "sample_weight", weight, rows.device).detach()
            weight = inputs.fit_rows(owner, "sample_weight", weight, rows)
        if mask is not None:
            mask = inputs.fit_rows(owner, "mask", inputs.as_mask(owner, mask, rows.device), rows)
        return Batch(batch.preds, batch.target, weight, None, mask)

    def has_extra_dims(self, batch: Batch) -> bool:
        """Whether each sample holds several rows, such as pixels or tokens."""
        return batch.rows().shape[1:].numel() > 1

    def needs_torch(self, batch: Batch) -> bool:
        """Whether a result has to be made of this batch by torch's operations, as for a derivative."""
        return self.differentiable and (_wants_derivative(batch.preds) or _wants_derivative(batch.target))

    def condenses(self, batch: Batch, is_shared: bool) -> bool:
        """Whether this checked batch is to be `condensed`. `is_shared` says that other metrics may digest it too."""
        return False

    def condensed(self, spec: KernelSpec, batch: Batch, shared: Digests | None) -> Batch:
        """As plain values, one for each row."""
        raise NotImplementedError

    def lost_in_condensing(self, spec: KernelSpec, batch: Batch) -> Values:
        """What the batch adds to states that its condensed form does not reach."""
        return {}

    def kernel(self, batch: Batch) -> Kernel | None:
        """The family that adds a checked batch straight to the states. Without one, `summarise` serves."""
        return None

    def beside_the_kernel(self, spec: KernelSpec, batch: Batch, clean: bool) -> Values:
        """What the kernel leaves to be added. `clean` says that no row is known to be bad or NaN."""
        return {}

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        """What a batch that has rows but no kernel adds to each state, in new tensors."""
        raise NotImplementedError

    # Results

    @property
    def reads_scale(self) -> bool:
        """Whether the result depends on the scores being logits or probabilities."""
        return False

    @property
    def nan_phrase(self) -> str:
        """What a message calls a row with a NaN."""
        return "scored NaN"

    @abstractmethod
    def rules(self, settings: Settings, batch: Batch | None) -> list[str]:
        """What makes a row valid, for a message. With the checked batch, also what that holds."""

    def flaws(self, tally: Tally, stream: Tally) -> list[Flaw]:
        """The reasons against any result of these rows that are particular to this statistic."""
        return []

    def thinly_proved_logits(self, settings: Settings, values: Values, tally: list[int]) -> list[int]:
        """The tally's cells by which scores are read as logits, though they could as well be probabilities."""
        return []

    @abstractmethod
    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Any:
        """The state as formulas take it."""


def _wants_derivative(data: Any) -> bool:
    if not isinstance(data, Tensor):
        return False
    return is_traced() or (data.requires_grad and torch.is_grad_enabled()) or unpack_dual(data).tangent is not None


def joined(pieces: list[Tensor] | Tensor, empty: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """A growing state as one tensor, which may be the state itself."""
    if isinstance(pieces, Tensor):
        return pieces
    if not pieces:
        return torch.empty((0, *empty), dtype=dtype, device=storage_device(device, dtype))
    return pieces[0] if len(pieces) == 1 else concatenate(pieces)
