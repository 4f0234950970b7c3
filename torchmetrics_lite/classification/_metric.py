"""The Metric behind every classification class."""

from typing import Any

from .._built_in import BuiltInMetric
from .._common.help import signature_of
from .._common.types import Data, Strategy
from .._interop import torchmetrics_compat
from .._kernels.batch import Batch
from ..metric import Result


class ClassificationMetric(BuiltInMetric[Result]):
    _built_in_keywords = ("from_logits", "nan_strategy", "raw_threshold")

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name not in torchmetrics_compat.RAW_STATES:
                raise
        problem = f"{type(self).__name__} does not keep torchmetrics' raw state {name!r}"
        raise AttributeError(f"{problem}. {torchmetrics_compat.RAW_STATES[name]}.")

    def update(self, preds: Data, target: Data, *, sample_weight: Data | None = None, mask: Data | None = None) -> None:
        """Adds a batch to the state. A batch that is refused changes nothing.

        Args:
            preds: Probabilities or logits: (N, ...) if binary, (N, C, ...) if multiclass, (N, L, ...) if multilabel.
                Metrics of counts also take predicted labels, in the shape of `target`.
            target: (N, ...) of 0 and 1 if binary, (N, ...) from 0 to C - 1 if multiclass, and (N, L, ...) of 0 and 1
                if multilabel. Each of its entries is a row.
            sample_weight: (N,), or the shape of `target`: finite weights of 0 or more. Hinge loss and label
                ranking take none.
            mask: Boolean, (N,) or the shape of `target`. Rows that are False count for nothing.
        """
        self._built_in.add(Batch(preds, target, sample_weight, None, mask))  # type: ignore[arg-type]

    @signature_of(update)
    def forward(self, *args: Any, **kwargs: Any) -> Result:
        """Adds a batch as `update` does, and returns its own result. All batches so far decide if scores are logits."""
        return super().forward(*args, **kwargs)

    def baseline(self, strategy: Strategy = "majority") -> Result:
        """This metric for a model that ignores its input, given the classes seen so far.

        "majority" always predicts the commonest class, "prior" guesses by the classes' shares, "uniform" at random.
        For log loss and Brier score, the last two give those shares, or equal ones, as probabilities.

        >>> from torchmetrics_lite.classification import BinaryAccuracy
        >>> metric = BinaryAccuracy()
        >>> metric.update([0.1, 0.2, 0.6, 0.9], [0, 0, 0, 1])
        >>> metric.compute(), metric.baseline("majority")
        (tensor(0.7500), tensor(0.7500))
        """
        result: Result = self._built_in.scorer.baseline(self._built_in.snapshot(), strategy)
        return result
