"""Positives and negatives in bins of their scores: curves in fixed memory."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from .._formulas.curves import Curve, Ranking
from .._kernels.bins import Cuts, guided_cuts, octave_edges, plain_cuts, upload
from .._kernels.spec import DOUBLE, HISTOGRAM, OCTAVES, KernelSpec
from .._settings import Settings
from .._state import CPU, Values, storage_device, to_float64
from .base import TABLE, WEIGHTED, ScoreEvidence, Staged, Tabulated, choose, logit
from .inputs import Batch

_AUTO_BINS = 1 << 16
_AUTO_BYTES = 64 << 20


class _Binned(Ranking):
    def __init__(self, curve: Curve, weighted: bool) -> None:
        self._curve, self.weighted = curve, weighted
        self.positives, self.negatives = curve.positives.squeeze(-1), curve.negatives.squeeze(-1)

    def curves(self) -> Curve:
        return self._curve

    def pooled(self) -> Ranking:
        sums = {name: getattr(self._curve, name).sum(0) for name in ("tp", "fp", "positives", "negatives")}
        return _Binned(replace(self._curve, **sums), self.weighted)


@dataclass(frozen=True)
class _Histogram(Tabulated):
    needs_scores: ClassVar[bool] = True
    cheaper: ClassVar[str] = "Use fewer thresholds, or thresholds='auto', which takes at most 64 MiB."

    @property
    def _tables(self) -> int:
        return (self.classes or 1) * (2 if self.task == "multiclass" and self.from_logits is None else 1)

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

    def cells(self) -> int:
        count = self.thresholds if isinstance(self.thresholds, int) else len(self.thresholds)
        return self._tables * 2 * (count * (2 if self.from_logits is None else 1) + 1)

    def spec(self, device: torch.device) -> KernelSpec:
        if isinstance(self.thresholds, int):
            given = torch.linspace(0, 1, self.thresholds, dtype=torch.float32, device=CPU).double().numpy()
        else:
            given = np.array(self.thresholds)
        order = np.argsort(given, kind="stable")[::-1]
        readings = np.array([given[order], [logit(x) for x in given[order]]])
        used = readings if self.from_logits is None else readings[[int(self.from_logits)]]
        merged = np.sort(used, axis=None)
        # How many bins lie above each threshold's cut, less one.
        places = len(merged) - 1 - np.searchsorted(merged, readings)
        single, double = (self._cuts(merged, dtype, device) for dtype in (np.float32, np.float64))
        notes = {"places": places, "readings": readings}
        if (np.diff(given) < 0).any():
            notes["order"] = np.argsort(order)
        uploaded = {name: upload(array, storage_device(device, torch.float64)) for name, array in notes.items()}
        return self._spec(device, HISTOGRAM, bins=len(merged) + 1, single=single, double=double, notes=uploaded)

    def _cuts(self, merged: np.ndarray, dtype: type, device: torch.device) -> Cuts:
        cuts: np.ndarray = merged.astype(dtype)
        return guided_cuts(
            np.nextafter(cuts, dtype(np.inf)) if self.strict else cuts, storage_device(device, torch.float64)
        )

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Ranking:
        logits = self._logits(evidence, settings)
        above = self._at_or_above(spec, values, logits)
        places, cuts = (choose(logits, spec.notes[name].__getitem__) for name in ("places", "readings"))
        found = above.index_select(-1, places)
        fp, tp = (found * (cuts < torch.inf) if self.strict else found).unbind(-2)
        negatives, positives = above[..., -1:].unbind(-2)
        given, order = spec.notes["readings"][0], spec.notes.get("order")
        curve = Curve(cuts, tp, fp, positives, negatives, logits, settings.thresholds_dtype, given, order, binned=True)
        return _Binned(curve, WEIGHTED in values)


@dataclass(frozen=True)
class AutoHistogram(_Histogram):
    """Bins that follow the float format, so that they need no range."""

    @property
    def _bins(self) -> int:
        most = (_AUTO_BYTES - 64) // (16 * self._tables)
        return min(_AUTO_BINS, 1 << max(most.bit_length() - 1, 2))

    def cells(self) -> int:
        return self._tables * 2 * self._bins

    def spec(self, device: torch.device) -> KernelSpec:
        edges = octave_edges(self._bins)
        cuts = plain_cuts(edges[1:], storage_device(device, torch.float64))
        # The lowest float32 number in each bin.
        single = edges.astype(np.float32)
        single = np.where(single < edges, np.nextafter(single, np.float32(np.inf)), single)
        notes = {
            "double": upload(edges[::-1].copy(), cuts.values.device),
            "single": upload(single[::-1].copy(), cuts.values.device),
        }
        return self._spec(device, OCTAVES, bins=self._bins, single=cuts, double=cuts, notes=notes)

    def stage(self, spec: KernelSpec, values: Values, batch: Batch) -> Staged:
        bad, nan, rest = super().stage(spec, values, batch)
        if batch.preds.dtype != torch.float64:
            return bad, nan, rest

        def commit() -> None:
            values[TABLE][DOUBLE] += 1
            if rest is not None:
                rest()

        return bad, nan, commit

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Ranking:
        logits = self._logits(evidence, settings)
        fp, tp = self._at_or_above(spec, values, logits).unbind(-2)
        cuts = spec.notes["double" if evidence.double else "single"]
        curve = Curve(cuts, tp, fp, tp[..., -1:], fp[..., -1:], logits, cuts.dtype, binned=True)
        return _Binned(curve, WEIGHTED in values)
