"""Metrics as users write them, on either package's base class."""

import torch

import torchmetrics_lite
from torchmetrics_lite.classification import BinaryF1Score, BinaryStatScores


def subclasses(base):
    class Summary(base):
        """A state of each kind."""

        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.add_state("rows", torch.tensor(0), "sum")
            self.add_state("total", torch.tensor(0), "sum")  # It becomes a float at the first update.
            self.add_state("highest", torch.tensor(-torch.inf), "max")
            self.add_state("lowest", torch.tensor(torch.inf), "min")
            self.add_state("product", torch.tensor(1.0), lambda parts: parts.prod(0))
            self.add_state("seen", [], "cat")

        def update(self, preds, target):
            self.rows += len(preds)
            self.total = self.total + preds.sum()
            self.highest, self.lowest = self.highest.maximum(preds.max()), self.lowest.minimum(preds.min())
            self.product = self.product * (1 + preds / 100).prod()
            self.seen.append(preds)

        def compute(self):
            seen = torch.cat(self.seen) if isinstance(self.seen, list) else self.seen
            return {
                "mean": self.total / self.rows,
                "range": self.highest - self.lowest,
                "product": self.product,
                "median": seen.median(),
            }

    class MergedSummary(Summary):
        full_state_update = False

    class Smoothed(base):
        """Its state cannot be merged, so `forward` has to update twice."""

        def __init__(self):
            super().__init__()
            self.add_state("value", torch.tensor(0.0))

        def update(self, preds, target):
            self.value = 0.9 * self.value + 0.1 * preds.mean()

        def compute(self):
            return self.value

    class MeanOfBatches(base):
        full_state_update = False

        def __init__(self):
            super().__init__()
            self.add_state("value", torch.tensor(0.0), "mean")

        def update(self, preds, target):
            self.value = preds.mean()

        def compute(self):
            return self.value

    return Summary, MergedSummary, Smoothed, MeanOfBatches


Summary, MergedSummary, Smoothed, MeanOfBatches = subclasses(torchmetrics_lite.Metric)


class Errors(torchmetrics_lite.Metric):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.add_state("errors", torch.tensor(0), "sum")

    def update(self, preds, target):
        self.errors += ((preds > 0.5) != target).sum()

    def compute(self):
        return self.errors


class FlippedF1(BinaryF1Score):
    def update(self, preds, target):
        super().update(1 - preds, 1 - target)


class FalsePositives(BinaryStatScores):
    def compute(self):
        return self.fp
