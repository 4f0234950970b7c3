"""What kinds of classification metric offer beyond `update` and `compute`."""

from collections.abc import Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeAlias

from torch import Tensor

from .._accumulation.functions import forms
from .._accumulation.statistic_evaluator import StatisticEvaluator
from .._common.help import signature_of
from .._common.types import Data
from .._definitions.catalog import AUROC, ROC
from .._formulas import areas
from .._formulas.agreement import Matrix, cells
from .._formulas.calibration import Reliability, reliability
from .._formulas.comparison import Comparison
from .._formulas.counts import Counts
from .._presentation.report import Report
from ..metric import Result
from ._metric import ClassificationMetric

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._presentation.plots import Picture


def _copy_of(function: Any) -> FunctionType:
    twin = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    twin.__kwdefaults__, twin.__annotations__ = function.__kwdefaults__, function.__annotations__
    return twin


class ByTask:
    """A `task=` wrapper, whose constructor returns an instance of its form for that task."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if not cls.__module__.startswith(f"{__package__}."):
            wrapper = next(base for base in cls.__bases__ if issubclass(base, ByTask))
            names = ", ".join(form.__name__ for form in forms(wrapper).values())
            raise TypeError(f"{cls.__name__}: a task= wrapper only picks a class. Subclass one of {names}.")
        if "__new__" not in vars(cls):  # LightningCLI's parser reads no signature from one that is inherited.
            cls.__new__ = staticmethod(_copy_of(cls.__new__))  # type: ignore[method-assign]


def _local_count(built_in: StatisticEvaluator, outcome: str) -> Tensor:
    readout, scorer = built_in.local_readout(), built_in.scorer
    readout = readout[0] if type(readout) is tuple else readout
    if isinstance(readout, Matrix):
        tp = readout.cells.diagonal()
        fp, fn = readout.cells.sum(0) - tp, readout.cells.sum(1) - tp
        return {"tp": tp, "fp": fp, "tn": readout.cells.sum() - tp - fp - fn, "fn": fn}[outcome].clone()
    if not isinstance(readout, Counts):
        raise AttributeError
    readout = readout.chosen(scorer.settings)
    pooled = scorer.settings.task == "multiclass" and scorer.settings.average == "micro"
    if pooled and scorer.definition.takes_zero_division:
        readout = readout.summed()
    count = readout.shown(getattr(readout, outcome))
    return count if count.ndim else count[None]


class CountMetric(ClassificationMetric[Result]):
    """Shows this rank's counts, as copies: int64, or float64 once rows were weighted."""

    @property
    def tp(self) -> Tensor:
        """True positives."""
        return _local_count(self._built_in, "tp")

    @property
    def fp(self) -> Tensor:
        """False positives."""
        return _local_count(self._built_in, "fp")

    @property
    def tn(self) -> Tensor:
        """True negatives."""
        return _local_count(self._built_in, "tn")

    @property
    def fn(self) -> Tensor:
        """False negatives."""
        return _local_count(self._built_in, "fn")

    def _final_state(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        # What a subclass written for torchmetrics calls from its own `compute`.
        return self.tp, self.fp, self.tn, self.fn


class FixedBeta:
    """An F1 score is an F-beta score, and torchmetrics shows that."""

    beta = 1.0

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "beta" and value != 1:
            raise AttributeError(f"{type(self).__name__}: an F1 score has beta=1. Use an FBetaScore.")
        super().__setattr__(name, value)


class MatrixMetric(CountMetric[Tensor]):
    @property
    def confmat(self) -> Tensor:
        """This rank's matrix, before any normalisation."""
        return cells(self._built_in.local_readout()).clone()

    def plot(
        self,
        val: Any = None,
        ax: "Axes | None" = None,
        add_text: bool = True,
        labels: Sequence[Any] | None = None,
        cmap: Any = None,
        *,
        label: str | None = None,
    ) -> "Picture":
        """Draws the matrix, coloured by each row's shares. `labels` names the classes and `label` is the title."""
        from .._presentation.plots import draw_matrix

        labels = self._built_in.scorer.settings.class_names if labels is None else labels
        return draw_matrix(self.compute() if val is None else val, ax, add_text, labels, cmap, label)


class CurveMetric(ClassificationMetric[Result]):
    def plot(  # type: ignore[override]
        self,
        curve: Any = None,
        score: Tensor | bool | None = None,
        ax: "Axes | None" = None,
        *,
        label: str | None = None,
    ) -> "Picture":
        """Draws the curves with the chance line. `score` replaces the areas in the legend, or hides them if False."""
        from .._presentation.plots import draw_curves

        is_roc, names = self._built_in_definition is ROC, self._built_in.scorer.settings.class_names
        return draw_curves(self.compute() if curve is None else curve, score, ax, label, is_roc, names)


class AreaMetric(ClassificationMetric[Tensor]):
    def bounds(self) -> tuple[Tensor, Tensor]:
        """Two values between which the exact area is certain to lie. Only the order within each bin is in doubt.

        >>> from torchmetrics_lite.classification import BinaryAUROC
        >>> metric = BinaryAUROC(thresholds=[0.5])
        >>> metric.update([0.1, 0.6, 0.7, 0.9], [0, 0, 1, 1])
        >>> metric.bounds()
        (tensor(0.5000), tensor(1.))
        """
        if self._built_in.scorer.settings.thresholds is None:
            return self.compute(), self.compute()
        bounds = areas.auroc_bounds if self._built_in_definition is AUROC else areas.average_precision_bounds
        return self._built_in.answer(lambda ranking: bounds(ranking, self._built_in.scorer.settings))


OperatingPointMetric: TypeAlias = ClassificationMetric[tuple[Tensor, Tensor]]


class CalibrationMetric(ClassificationMetric[Tensor]):
    def bins(self) -> Reliability:
        """The mean `confidence`, the `accuracy` and the `rows` of each bin that is not empty."""
        return self._built_in.answer(lambda readout: reliability(readout, self._built_in.scorer.settings))

    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws the reliability diagram, or else the given values."""
        from .._presentation.plots import draw_reliability

        if val is not None:
            return super().plot(val, ax, label=label)
        return draw_reliability(self.bins(), float(self.compute()), self._built_in_task == "binary", ax, label)


class SweepMetric(ClassificationMetric[Result]):
    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws precision, recall and F1 against the threshold; for several labels, the F1 of each."""
        from .._presentation.plots import draw_sweeps

        sweeps: Any = self.compute() if val is None else val
        return draw_sweeps(sweeps, ax, label, self._built_in.scorer.settings.class_names)


class ReportMetric(CountMetric[Report]):
    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws each class's precision, recall and F1."""
        from .._presentation.plots import draw_report

        return draw_report(self.compute() if val is None else val, ax, label)


class GroupMetric(CountMetric[dict[str, Tensor]]):
    def update(  # type: ignore[override]
        self,
        preds: Data,
        target: Data | None,
        groups: Data,
        *,
        sample_weight: Data | None = None,
        mask: Data | None = None,
    ) -> None:
        """Adds a batch, with each row's group.

        Args:
            preds: (N, ...) of probabilities, logits or labels.
            target: (N, ...) of 0 and 1. Demographic parity alone takes None.
            groups: (N, ...) from 0 to `num_groups` - 1.
            sample_weight: (N,), or the shape of `target`: finite weights of 0 or more.
            mask: Boolean, (N,) or the shape of `target`. Rows that are False count for nothing.
        """
        self._built_in.update((preds, target, groups), {"sample_weight": sample_weight, "mask": mask})

    @signature_of(update)
    def forward(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:  # type: ignore[override]
        """Adds a batch as `update` does, and returns its own result."""
        return super().forward(*args, **kwargs)


class PairMetric(ClassificationMetric[Comparison]):
    def update(self, preds_a: Data, preds_b: Data, target: Data, *, mask: Data | None = None) -> None:  # type: ignore[override]
        """Adds two models' predictions for the same batch.

        Args:
            preds_a: One model's scores, (N, ...) if binary and (N, C, ...) if multiclass, or its labels (N, ...).
            preds_b: The same of the other model.
            target: (N, ...) of true classes.
            mask: Boolean, (N,) or the shape of `target`. Rows that are False count for nothing.
        """
        self._built_in.update((preds_a, preds_b, target), {"mask": mask})

    @signature_of(update)
    def forward(self, *args: Any, **kwargs: Any) -> Comparison:  # type: ignore[override]
        """Adds a batch as `update` does, and returns its own result."""
        return super().forward(*args, **kwargs)

    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws each difference with its interval."""
        from .._presentation.plots import draw_comparison

        return draw_comparison(self.compute() if val is None else val, ax, label)
