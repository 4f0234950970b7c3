"""What all statistics have in common."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import torch
from torch import Tensor

from .._common.devices import concatenate, has_float64, storage_device
from .._common.errors import InvalidInputError
from .._common.settings import Settings
from .._kernels import counts, weighted_counts
from .._kernels.batch import TABLE, WEIGHTED, Batch, Staged
from .._kernels.dispatch import Family
from .._kernels.modes import ANY_CLASS, COUNTS, THRESHOLD
from .._kernels.spec import KernelSpec
from .._kernels.tally import ABOVE, FAR, OUTSIDE, TALLY
from .._metric_state.store import MOST_STATE_BYTES, Slot, Values, summed
from . import inputs

Kernel: TypeAlias = Family[KernelSpec, Staged]

SMALL_TABLE = 1 << 14  # cells, up to which the host reads a table out faster than a device


class ScoreEvidence(NamedTuple):
    """What is known of all scores so far, which decides how any of them are read."""

    tally: list[int] | Tensor  # left on the device where fetching it would wait
    double: bool  # whether any were float64
    arrays: bool = False  # whether counts may be read out as NumPy arrays


@dataclass(frozen=True)
class Statistic(ABC):
    """Everything that affects counting, and so the key under which metrics in a collection share state."""

    task: str
    classes: int | None
    ignore_index: int | None
    from_logits: bool | None

    saved_name: ClassVar[str]  # in checkpoints, so it never changes
    weighs: ClassVar[bool] = True
    needs_scores: ClassVar[bool] = False
    differentiable: ClassVar[bool] = False
    needs_float64: ClassVar[bool] = True  # to count an unweighted batch
    numbers_rows: ClassVar[bool] = False  # whether samples without ids are known by their position in the stream
    outside_cells: ClassVar[tuple[int, ...]] = (OUTSIDE,)  # in the tally, for each model
    cheaper: ClassVar[str] = "Use fewer classes."

    @classmethod
    def of(cls, settings: Settings, **fields: Any) -> "Statistic":
        statistic = cls(settings.task, settings.classes, settings.ignore_index, settings.from_logits, **fields)
        if (size := statistic.nbytes()) > MOST_STATE_BYTES:
            raise ValueError(
                f"{settings.name}: its state would take {size / 2**30:,.1f} GiB, over 8 GiB. {cls.cheaper}"
            )
        return statistic

    def config(self) -> dict[str, Any]:
        return {"statistic": self.saved_name, **dataclasses.asdict(self)}

    @property
    def reads_scale(self) -> bool:
        """Whether the result depends on the scores being logits or probabilities."""
        return True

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

    def spec(self, device: torch.device) -> KernelSpec:
        """By default, one that does no more than judge rows."""
        return self._spec(device, COUNTS if self.task == "multiclass" else THRESHOLD, pooled=True)

    def _spec(self, device: torch.device, mode: int, **fields: Any) -> KernelSpec:
        multiclass, multilabel = self.task == "multiclass", self.task == "multilabel"
        classes = self.classes or ANY_CLASS
        return KernelSpec(device, mode, classes, multiclass, multilabel, self.ignore_index, self.from_logits, **fields)

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        """Checks shapes and dtypes. `device` is for inputs that are not tensors yet."""
        preds, target, weight = given.preds, given.target, given.weight
        if not (inputs.is_usual(preds) and inputs.is_usual(target) and preds.device == target.device):
            device = inputs.device_of(device, preds, target)
            preds, target = (
                inputs.as_tensor(owner, "preds", preds, device),
                inputs.as_tensor(owner, "target", target, device),
            )
        if target.requires_grad:
            target = target.detach()
        if preds.requires_grad and not self.differentiable:
            preds = preds.detach()
        preds, target = self._fit(owner, preds, target)
        if weight is not None:
            if not self.weighs:
                raise InvalidInputError(f"{owner} cannot weigh rows, so it does not take sample_weight.")
            weight = inputs.as_tensor(owner, "sample_weight", weight, preds.device).detach()
            weight = inputs.fit_rows(owner, "sample_weight", weight, target)
        return Batch(preds, target, weight)

    def _fit(self, owner: str, preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        if self.task == "multiclass":
            return inputs.fit_multiclass(owner, preds, target, self.classes, self.needs_scores)
        if self.needs_scores and not preds.is_floating_point():
            preds = preds.double() if preds.element_size() > 2 and has_float64(preds.device) else preds.float()
        if self.task == "multilabel":
            return inputs.fit_multilabel(owner, preds, target, self.classes or 0)
        return (
            (preds, target) if preds.shape == target.shape and target.ndim else inputs.fit_binary(owner, preds, target)
        )

    def needs_torch(self, preds: Any) -> bool:
        """Whether a result has to be made of these scores by torch's operations, as for a derivative."""
        return False

    def kernel(self, batch: Batch) -> Kernel | None:
        """The family that adds a checked batch straight to the states. Without one, `summarise` serves."""
        return None

    def beside_the_kernel(self, spec: KernelSpec, batch: Batch, clean: bool) -> Values:
        """What the kernel leaves to be added. `clean` says that no row is known to be bad or NaN."""
        return {}

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        """What a batch that has rows but no kernel adds to each state, in new tensors."""
        raise NotImplementedError

    def flaw(self, tally: list[int]) -> str | None:
        """A reason against any result that is particular to this statistic."""
        return None

    def overshoots(self, values: Values, tally: list[int], cell: int) -> bool:
        """Whether one model's scores leave the probability range at the top, and none goes far on either side."""
        return tally[ABOVE] > 0 and not tally[FAR]

    @abstractmethod
    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Any:
        """The state as formulas take it."""

    def logits(self, evidence: ScoreEvidence, cell: int = OUTSIDE) -> Tensor | bool:
        """Whether the scores are read as logits. A tensor lies where the formulas run."""
        if self.from_logits is not None:
            return self.from_logits
        outside = evidence.tally[cell] > 0
        return outside.to(storage_device(outside.device, torch.float64)) if isinstance(outside, Tensor) else outside


class Tabulated(Statistic):
    """A statistic whose state is a kernel's table."""

    def slots(self) -> dict[str, Slot]:
        return super().slots() | {WEIGHTED: summed(TALLY + self.cells(), dtype=torch.float64, lazy=True)}

    def kernel(self, batch: Batch) -> Kernel | None:
        return counts.KERNEL if batch.weight is None else weighted_counts.KERNEL

    def table(self, values: Values) -> Tensor:
        """int64, or float64 if any rows were weighted."""
        table: Tensor = values[TABLE][TALLY:]
        return table if WEIGHTED not in values else table.to(values[WEIGHTED].device) + values[WEIGHTED][TALLY:]


def joined(pieces: list[Tensor] | Tensor, empty: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """A growing state as one tensor, which may be the state itself."""
    if isinstance(pieces, Tensor):
        return pieces
    if not pieces:
        return torch.empty((0, *empty), dtype=dtype, device=storage_device(device, dtype))
    return pieces[0] if len(pieces) == 1 else concatenate(pieces)


def choose(logits: Tensor | bool, reading: Callable[[int], Tensor]) -> Tensor:
    """Reading 1 if the scores are logits, else reading 0."""
    if isinstance(logits, bool):
        return reading(int(logits))
    as_logits = reading(1)
    return torch.where(logits.to(as_logits.device), as_logits, reading(0))


def logit(probability: float) -> float:
    if not 0 < probability < 1:
        return math.inf if probability >= 1 else -math.inf
    return math.log(probability / (1 - probability))
