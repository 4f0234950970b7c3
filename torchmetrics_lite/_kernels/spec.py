"""What a kernel is asked to count, and the layout of its answer.

Every kernel adds into one flat int64 tensor: a tally of `TALLY` cells, then the spec's table. A batch is read as
(N, C, M): samples, classes or labels, and all further axes flattened. A multilabel example is one of its N x M
positions, with all its labels.
"""

import functools
import math
from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import Any, Generic

import torch
from torch import Tensor
from typing_extensions import TypeVar

from .bins import Cuts
from .modes import COUNTS, HISTOGRAM, MATRIX, OCTAVES
from .options import Options
from .tally import TALLY

_SMALL_TABLE = 4096  # cells

Sums = TypeVar("Sums", default=Any)


@dataclass(frozen=True, eq=False)
class KernelSpec(Options, Generic[Sums]):
    """One way to count batches, with its constants on one device."""

    device: torch.device
    mode: int
    classes: int  # 1 for binary scores, which have no class axis; ANY_CLASS if each batch decides
    multiclass: bool = False
    class_axis: bool = False
    ignore_index: int | None = None
    from_logits: bool | None = None
    evidence: bool = True  # whether to tally scores outside the probability range
    top_k: int = 1
    per_sample: bool = False  # a table for each sample
    groups: int = 0  # a table for each group
    pooled: bool = False  # all classes share their cells
    bins: int = 4
    single: Cuts | None = None  # for scores of at most 32 bits
    double: Cuts | None = None
    options: Sums = None  # type: ignore[assignment]  # what is particular to a family of sums

    @property
    def cells(self) -> int:
        """Cells per class."""
        return 3 if self.mode == COUNTS else self.classes if self.mode == MATRIX else 2 * self.bins

    @property
    def class_step(self) -> int:
        return 0 if self.pooled else self.cells

    @property
    def table_size(self) -> int:
        return self.cells * (1 if self.pooled else self.classes)

    @property
    def two_tables(self) -> bool:
        """A multiclass histogram that may hold logits keeps raw scores in one table and log-odds in the next."""
        return self.multiclass and self.mode in (HISTOGRAM, OCTAVES) and self.from_logits is None

    @property
    def group_step(self) -> int:
        """The cells of one group, or of one sample: its table, or its two."""
        return (1 + self.two_tables) * self.table_size

    @property
    def shift(self) -> int:
        """How many low bits of a float64 fall within one bin of OCTAVES."""
        return 60 - self.bins.bit_length()

    def size(self, preds: Tensor, target: Tensor) -> int:
        """Length of the tensor that the kernel adds this batch into."""
        parts = preds.shape[0] if self.per_sample else self.groups or 1
        return TALLY + parts * self.group_step

    def additions(self, preds: Tensor, target: Tensor) -> int:
        """How many times this batch adds to a cell of a table, at most."""
        if self.mode in (COUNTS, MATRIX):
            return target.numel() * (2 if self.mode == COUNTS else 1)
        return preds.numel() * (1 + self.two_tables)

    def adds_to_few_cells(self, preds: Tensor, target: Tensor) -> bool:
        """Whether a list of those cells and their amounts is smaller than a table that is not small itself."""
        return max(2 * self.additions(preds, target), _SMALL_TABLE) < self.size(preds, target)

    @functools.cached_property
    def checked_layouts(self) -> dict[Hashable, Any]:
        """For the plans of all metrics that count by this spec."""
        return {}

    @functools.cached_property
    def _variants(self) -> dict[Hashable, "KernelSpec"]:
        return {}

    def changed(self, **changes: Any) -> "KernelSpec":
        """As `dataclasses.replace`, which the Dynamo of torch 2.6 cannot trace."""
        return KernelSpec(**{**{name: getattr(self, name) for name in _FIELDS}, **changes})

    def variant(self, **changes: Any) -> "KernelSpec":
        """As `changed`, for use in each update. It is kept, and so are its plans."""
        if torch.compiler.is_compiling():
            return self.changed(**changes)
        if (key := tuple(changes.items())) not in self._variants:
            self._variants[key] = self.changed(**changes)
        return self._variants[key]

    def forget_plans(self) -> None:
        super().forget_plans()
        self.checked_layouts.clear()
        self._variants.clear()

    def constants(self) -> list[Tensor]:
        cuts = [cuts for cuts in (self.single, self.double) if cuts is not None]
        tensors = [x for each in cuts for x in (each.values, each.guide, each.even) if x is not None]
        return (
            tensors + [x for x in self.options if isinstance(x, Tensor)] if isinstance(self.options, tuple) else tensors
        )

    def cuts(self, dtype: torch.dtype) -> Cuts:
        cuts = self.double if dtype == torch.float64 else self.single
        assert cuts is not None
        return cuts

    def has_scores(self, preds: Tensor, target: Tensor) -> bool:
        """Whether `preds` holds scores rather than predicted labels."""
        return preds.ndim > target.ndim if self.multiclass else preds.is_floating_point()

    def extent(self, preds: Tensor, target: Tensor) -> tuple[int, int, int]:
        """The batch's N, C and M."""
        has_classes = self.has_scores(preds, target) if self.multiclass else self.class_axis
        shape = preds.shape
        return shape[0], shape[1] if has_classes else 1, math.prod(shape[1 + has_classes :])

    def limit(self, scored_classes: int | None) -> int:
        """The first label that is out of range."""
        return scored_classes or self.classes if self.multiclass else 2


_FIELDS = tuple(field.name for field in fields(KernelSpec))
