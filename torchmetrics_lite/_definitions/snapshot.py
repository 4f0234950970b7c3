"""One look at a whole stream's state."""

from collections.abc import Hashable
from typing import Any

from .._common.settings import Settings
from .._kernels.batch import TABLE, WEIGHTED, fetch_tally
from .._kernels.spec import KernelSpec
from .._kernels.tally import DOUBLE
from .._metric_state.slots import Values
from .._metric_state.sync import Stream
from .._statistics.base import SMALL_TABLE, ScoreEvidence, Statistic


def readout_key(settings: Settings, arrays: bool) -> Hashable:
    """All that a read-out depends on, beside the state."""
    return arrays, settings.normalization, settings.thresholds_dtype


class Snapshot:
    """It waits for the device once, and keeps its read-outs for every metric that shares the state."""

    def __init__(self, spec: KernelSpec, values: Values, stream: Stream) -> None:
        self.spec, self.values, self.stream = spec, values, stream
        self._for_arrays, table = values, values[TABLE]
        if not table.is_cpu and len(table) <= SMALL_TABLE and WEIGHTED not in values:
            table = table.cpu()
            self._for_arrays = {**values, TABLE: table}
        self.tally = fetch_tally(table)
        self._readouts: dict[Hashable, Any] = {}

    def readout(self, statistic: Statistic, settings: Settings, arrays: bool) -> Any:
        key = readout_key(settings, arrays)
        if key not in self._readouts:
            evidence = ScoreEvidence(self.tally, self.tally[DOUBLE] > 0, arrays)
            self._readouts[key] = statistic.read(
                self.spec, self._for_arrays if arrays else self.values, evidence, settings
            )
        return self._readouts[key]

    def as_probabilities(self, cells: list[int]) -> "Snapshot":
        """The same state without the evidence of logits in these cells of its tally."""
        table = self.values[TABLE].clone()
        table[cells] = 0
        return Snapshot(self.spec, {**self.values, TABLE: table}, self.stream)
