"""The worst mistakes of a stream."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._common.settings import Settings
from .._common.text import html_table, text_table
from .._common.withholding import as_nan


@dataclass(frozen=True, repr=False)
class Mistakes:
    """The wrong rows that give their true class the least probability, worst first, and ties by id.

    Each of `ids`, `target`, `predicted` and `confidence` has shape (k,), or is shorter if there were fewer mistakes.

    >>> from torchmetrics_lite.classification import BinaryWorstMistakes
    >>> mistakes = BinaryWorstMistakes(k=2)([0.9, 0.4, 0.7, 0.2], [0, 1, 1, 0])
    >>> mistakes.ids, len(mistakes)
    (tensor([0, 1]), 2)
    >>> mistakes
    id  target  predicted  confidence
    0        0          1      0.9000
    1        1          0      0.6000
    """

    # With room for k. They are cut to length only when they are read, as that waits for the device.
    _labels: Tensor  # (3, k)
    _confidence: Tensor
    _found: Tensor

    def __len__(self) -> int:
        return int(self._found)

    @property
    def ids(self) -> Tensor:
        """As given to `update`, or else each sample's position since the last reset."""
        return self._labels[0, : len(self)]

    @property
    def target(self) -> Tensor:
        """The true classes."""
        return self._labels[1, : len(self)]

    @property
    def predicted(self) -> Tensor:
        """The predicted classes."""
        return self._labels[2, : len(self)]

    @property
    def confidence(self) -> Tensor:
        """The probability that the model gave to each predicted class."""
        return self._confidence[: len(self)]

    def _cells(self) -> list[list[str]]:
        rows = zip(self._labels.T.tolist(), self.confidence.tolist())
        return [["id", "target", "predicted", "confidence"], *([*map(str, row), f"{p:.4f}"] for row, p in rows)]

    def __repr__(self) -> str:
        return text_table(self._cells())

    def _repr_html_(self) -> str:
        return html_table(self._cells())


@as_nan.register
def _mistakes_as_nan(mistakes: Mistakes) -> Mistakes:
    return Mistakes(as_nan(mistakes._labels), as_nan(mistakes._confidence), mistakes._found)


def worst_mistakes(readout: tuple[Tensor, Tensor, Tensor], settings: Settings) -> Mistakes:
    labels, confidence, present = readout
    return Mistakes(labels * present, torch.where(present, confidence, 0).to(settings.dtype), present.sum())
