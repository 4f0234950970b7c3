"""A user's script. `make lint` checks its types."""

import torch
from torch import Tensor
from typing_extensions import assert_type

from torchmetrics_lite import Accuracy, MeanMetric, Metric, MetricCollection, functional
from torchmetrics_lite.classification import BinaryAUROC, BinaryF1Score, BinaryThresholdSweep, ClassificationReport
from torchmetrics_lite.results import Interval, Point, Report


class Positives(Metric):
    total: Tensor

    def __init__(self) -> None:
        super().__init__(sync_on_compute=False)
        self.add_state("total", torch.tensor(0), "sum")

    def update(self, preds: Tensor, target: Tensor) -> None:
        self.total += target.sum()

    def compute(self) -> Tensor:
        return self.total


def use(preds: Tensor, target: Tensor) -> None:
    f1 = BinaryF1Score(threshold=0.3, from_logits=True).to("cpu")
    f1.update(preds, target, sample_weight=torch.ones(len(target)))
    assert_type(f1(preds, target), Tensor)
    assert_type(f1.tp, Tensor)
    assert_type(f1.confidence_interval(), Interval)
    assert_type(Accuracy(task="multiclass", num_classes=3).compute(), Tensor)
    assert_type(BinaryAUROC(thresholds="auto").bounds(), tuple[Tensor, Tensor])
    assert_type(BinaryThresholdSweep().compute().best("f1"), Point)
    assert_type(ClassificationReport(task="binary").compute(), Report)
    assert_type(functional.binary_roc(preds, target)[0], Tensor)
    MetricCollection({"f1": f1, "positives": Positives(), "loss": MeanMetric()}).update(preds, target)
    # Strict mode fails on a comment that silences nothing, so each of these must be an error.
    BinaryF1Score(treshold=0.3)  # type: ignore[call-arg]
    functional.multiclass_f1_score(preds, target, 3, average="mean")  # type: ignore[arg-type]
