"""The worst mistakes of a stream."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._common.nan_results import as_nan
from .._common.settings import Settings
from .._common.text import html_table, pandas, text_table

TEXT_BYTES = 256  # of an id that is text, with the byte that ends it
_END = b"\1"


def packed(text: str) -> bytes:
    """To be padded with zeros. An id that is no text has nothing but those."""
    return text.encode(errors="surrogatepass") + _END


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
    _texts: Tensor | None = None  # (k, words): the packed ids, if any are text
    _class_names: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return int(self._found)

    @property
    def ids(self) -> Any:
        """As given to `update`, or else each sample's position since the last reset. Text comes as a list."""
        numbers = self._labels[0, : len(self)]
        if self._texts is None or not self._texts.any():
            return numbers
        texts = [words.tobytes().rstrip(b"\0") for words in self._texts.numpy(force=True)]
        return [x[: -len(_END)].decode(errors="surrogatepass") if x else n for x, n in zip(texts, numbers.tolist())]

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

    def columns(self) -> dict[str, list[Any]]:
        """As lists, with the classes by their `class_names`."""
        ids, target, predicted = self.ids, self.target.tolist(), self.predicted.tolist()
        if self._class_names is not None:
            target, predicted = ([self._class_names[index] for index in column] for column in (target, predicted))
        ids = ids.tolist() if isinstance(ids, Tensor) else ids
        return {"id": ids, "target": target, "predicted": predicted, "confidence": self.confidence.tolist()}

    def to_pandas(self) -> Any:
        """A DataFrame of `columns`."""
        return pandas().DataFrame(self.columns())

    def _cells(self) -> list[list[str]]:
        columns = self.columns()
        return [list(columns), *([*map(str, row), f"{p:.4f}"] for *row, p in zip(*columns.values()))]

    def __repr__(self) -> str:
        return text_table(self._cells())

    def _repr_html_(self) -> str:
        return html_table(self._cells())


@as_nan.register
def _mistakes_as_nan(mistakes: Mistakes) -> Mistakes:
    return Mistakes(as_nan(mistakes._labels), as_nan(mistakes._confidence), mistakes._found)


def worst_mistakes(readout: tuple[Tensor, Tensor, Tensor, Tensor], settings: Settings) -> Mistakes:
    labels, confidence, present, texts = readout
    confidence = torch.where(present, confidence, 0).to(settings.dtype)
    named = texts * present[:, None] if texts.shape[1] else None
    return Mistakes(labels * present, confidence, present.sum(), named, settings.class_names)
