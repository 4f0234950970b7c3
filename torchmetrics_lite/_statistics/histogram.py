"""Positives and negatives in bins of their scores: curves in fixed memory."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from .._common.devices import CPU, as_list, refuse_during_capture, storage_device, to_float64
from .._common.settings import Settings
from .._formulas.counts import take_classes
from .._formulas.curves import Curve, Ranking
from .._kernels.addresses import is_plain
from .._kernels.batch import TABLE, WEIGHTED, Batch, on_host
from .._kernels.bins import Cuts, guided_cuts, lie_evenly, octave_edges, plain_cuts, upload
from .._kernels.modes import HISTOGRAM, OCTAVES
from .._kernels.spec import KernelSpec
from .._kernels.tally import DOUBLE, TALLY
from .._metric_state.slots import Values
from .base import ScoreEvidence
from .classes import Tabulated, choose, logit

_AUTO_BINS = 1 << 16
_AUTO_BYTES = 64 << 20

# What reading a table needs, on the device. An entry is about as large as its spec and lives exactly as long: the
# limit on cached specs bounds it, and it cannot be freed under a CUDA graph that still counts with the spec.
_constants: WeakKeyDictionary[KernelSpec, dict[str, Tensor]] = WeakKeyDictionary()


class _Binned(Ranking):
    shares_cuts = True

    def __init__(self, curve: Curve) -> None:
        self._curve, self.weighted = curve, curve.weighted
        self.positives, self.negatives = curve.positives.squeeze(-1), curve.negatives.squeeze(-1)

    def curves(self) -> Iterator[Curve]:
        yield self._curve

    def of_classes(self, indices: tuple[int, ...]) -> Ranking:
        curve = self._curve
        counts = curve.tp, curve.fp, curve.positives, curve.negatives
        tp, fp, positives, negatives = [take_classes(count, indices, 0) for count in counts]
        return _Binned(replace(curve, tp=tp, fp=fp, positives=positives, negatives=negatives))

    def pooled(self) -> Ranking:
        sums = {name: getattr(self._curve, name).sum(0) for name in ("tp", "fp", "positives", "negatives")}
        return _Binned(replace(self._curve, **sums))

    def in_extreme_orders(self) -> tuple[Ranking, Ranking] | None:
        curve = self._curve
        if curve.given is not None:
            return None
        if on_host(curve.tp):  # Most bins are empty.
            is_filled = pad((curve.tp + curve.fp).reshape(-1, len(curve.cuts)).sum(0), (1, 0)).diff() > 0
            is_filled[-1] = True
            curve = replace(curve, cuts=curve.cuts[is_filled], tp=curve.tp[..., is_filled], fp=curve.fp[..., is_filled])
        tp, fp = (counts.repeat_interleave(2, -1) for counts in curve.closed_counts())
        doubled = replace(curve, cuts=curve.cuts.repeat_interleave(2))
        later, earlier = (..., slice(2, None)), (..., slice(1, -1))
        worst, best = replace(doubled, tp=tp[earlier], fp=fp[later]), replace(doubled, tp=tp[later], fp=fp[earlier])
        return _Binned(worst), _Binned(best)


class _Histogram(Tabulated):
    needs_scores: ClassVar[bool] = True
    cheaper: ClassVar[str] = "Use fewer thresholds, or thresholds='auto', which takes at most 64 MiB."

    @property
    def _tables(self) -> int:
        return (self.classes or 1) * (2 if self.task == "multiclass" and self.from_logits is None else 1)

    @abstractmethod
    def _read_out_arrays(self) -> dict[str, np.ndarray]:
        """The constants that `read` needs."""

    def _read_out_constants(self, spec: KernelSpec) -> dict[str, Tensor]:
        if spec in _constants:
            return _constants[spec]
        refuse_during_capture(spec.device)
        device = storage_device(spec.device, torch.float64)
        with torch.inference_mode(False):
            constants = {name: upload(array, device) for name, array in self._read_out_arrays().items()}
        if all(map(is_plain, constants.values())):  # not made under a fake mode or within `torch.func`
            _constants[spec] = constants
        return constants

    def _readable(self, spec: KernelSpec) -> KernelSpec:
        """Makes the constants along with the spec, so that a captured or compiled `forward` finds them."""
        self._read_out_constants(spec)
        return spec

    def _at_or_above(self, spec: KernelSpec, values: Values, logits: Tensor | bool) -> Tensor:
        """For (class, target), the rows in the highest bin, in the two highest, and so on."""
        tables = self.table(values).view(1 + spec.two_tables, -1, 2, spec.bins)
        table = choose(logits, tables.__getitem__) if spec.two_tables else tables[0]
        return to_float64(table[0] if self.task == "binary" else table).flip(-1).cumsum(-1)

    def _logits(self, evidence: ScoreEvidence, settings: Settings) -> Tensor | bool:
        return settings.normalization is not None and self.logits(evidence)


@dataclass(frozen=True)
class Histogram(_Histogram):
    """Bins between given thresholds. Their cuts for both readings form one list, so one search serves both."""

    thresholds: int | tuple[float, ...] = 2
    strict: bool = False  # a score on a cut is below it, as in the count metrics

    saved_name: ClassVar[str] = "Histogram"

    def cells(self) -> int:
        count = self.thresholds if isinstance(self.thresholds, int) else len(self.thresholds)
        return self._tables * 2 * (count * (2 if self.from_logits is None else 1) + 1)

    def _given(self) -> np.ndarray:
        if isinstance(self.thresholds, int):
            return np.array(as_list(torch.linspace(0, 1, self.thresholds, dtype=torch.float32, device=CPU)))
        return np.array(self.thresholds)

    def _readings(self) -> np.ndarray:
        """The cuts for probabilities and those for logits, each descending."""
        descending = np.sort(self._given())[::-1]
        return np.array([descending, [logit(threshold) for threshold in descending]])

    def _in_use(self, readings: np.ndarray) -> np.ndarray:
        return readings if self.from_logits is None else readings[int(self.from_logits)]

    def _merged(self, readings: np.ndarray) -> np.ndarray:
        """The cuts that the kernel counts between, ascending."""
        return np.sort(self._in_use(readings), axis=None)

    def _read_out_arrays(self) -> dict[str, np.ndarray]:
        given, readings = self._given(), self._readings()
        merged = self._merged(readings)
        # How many bins lie above each threshold's cut, less one.
        arrays = {"readings": readings, "places": len(merged) - 1 - np.searchsorted(merged, readings)}
        if (np.diff(given) < 0).any():
            arrays["order"] = np.argsort(np.argsort(given, kind="stable")[::-1])
        return arrays

    def spec(self, device: torch.device) -> KernelSpec:
        readings = self._readings()
        single, double = (self._cuts(readings, dtype, device) for dtype in (np.float32, np.float64))
        bins = self._in_use(readings).size + 1
        return self._readable(self._spec(device, HISTOGRAM, bins=bins, single=single, double=double))

    def _cuts(self, readings: np.ndarray, dtype: type, device: torch.device) -> Cuts:
        rounded: np.ndarray = readings.astype(dtype)
        if self.strict:
            rounded = np.nextafter(rounded, dtype(np.inf))
        home = storage_device(device, torch.float64)
        even = upload(self._in_use(rounded)[..., ::-1].flatten(), home) if lie_evenly(readings[0, ::-1]) else None
        return replace(guided_cuts(self._merged(rounded), home), even=even)

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Ranking:
        logits = self._logits(evidence, settings)
        above = self._at_or_above(spec, values, logits)
        constants = self._read_out_constants(spec)
        places, cuts = (choose(logits, constants[name].__getitem__) for name in ("places", "readings"))
        found = above.index_select(-1, places)
        fp, tp = (found * (cuts < torch.inf) if self.strict else found).unbind(-2)
        negatives, positives = above[..., -1:].unbind(-2)
        given, order = constants["readings"][0], constants.get("order")
        counts, dtype = (tp, fp, positives, negatives), settings.thresholds_dtype
        return _Binned(Curve(cuts, *counts, logits, dtype, given, order, binned=True, weighted=WEIGHTED in values))


class AutoHistogram(_Histogram):
    """Bins that follow the float format, so that they need no range."""

    saved_name: ClassVar[str] = "AutoHistogram"

    @property
    def _bins(self) -> int:
        most = (_AUTO_BYTES - 64) // (16 * self._tables)
        return min(_AUTO_BINS, 1 << max(most.bit_length() - 1, 2))

    def cells(self) -> int:
        return self._tables * 2 * self._bins

    def _read_out_arrays(self) -> dict[str, np.ndarray]:
        """The lowest float64 and the lowest float32 number in each bin, descending."""
        double = octave_edges(self._bins)[::-1].copy()
        single = double.astype(np.float32)
        return {"double": double, "single": np.where(single < double, np.nextafter(single, np.float32(np.inf)), single)}

    def spec(self, device: torch.device) -> KernelSpec:
        cuts = plain_cuts(octave_edges(self._bins)[1:], storage_device(device, torch.float64))
        return self._readable(self._spec(device, OCTAVES, bins=self._bins, single=cuts, double=cuts))

    def beside_the_kernel(self, spec: KernelSpec, batch: Batch, clean: bool) -> Values:
        if batch.preds.dtype != torch.float64:
            return {}
        return {TABLE: (torch.arange(TALLY, device=batch.preds.device) == DOUBLE).long()}

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Ranking:
        logits = self._logits(evidence, settings)
        fp, tp = self._at_or_above(spec, values, logits).unbind(-2)
        cuts = self._read_out_constants(spec)["double" if evidence.double else "single"]
        curve = Curve(
            cuts, tp, fp, tp[..., -1:], fp[..., -1:], logits, cuts.dtype, binned=True, weighted=WEIGHTED in values
        )
        return _Binned(curve)
