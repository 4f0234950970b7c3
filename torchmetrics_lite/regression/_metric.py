"""The Metric behind every regression class."""

from typing import Any

from torch import Tensor

from .._built_in import BuiltInMetric
from .._common.help import signature_of
from .._common.types import Data
from .._kernels.batch import Batch


class RegressionMetric(BuiltInMetric[Tensor]):
    _built_in_keywords = ("nan_strategy",)

    def update(self, preds: Data, target: Data, *, sample_weight: Data | None = None, mask: Data | None = None) -> None:
        """Adds a batch to the state. A batch that is refused changes nothing.

        Args:
            preds: (N,), or (N, K) for K outputs. With more axes, as of a depth map, all entries are of one output.
            target: Finite numbers in the shape of `preds`. (N, 1) goes with (N,).
            sample_weight: (N,), or the shape of `target`: finite weights of 0 or more. Spearman's takes none.
            mask: Boolean, (N,) or the shape of `target`. Rows that are False count for nothing.
        """
        self._built_in.add(Batch(preds, target, sample_weight, None, mask))  # type: ignore[arg-type]

    @signature_of(update)
    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """Adds a batch as `update` does, and returns its own result."""
        return super().forward(*args, **kwargs)
