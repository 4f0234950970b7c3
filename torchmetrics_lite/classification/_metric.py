"""The Metric behind every classification class: a definition, with the state of its statistic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor

from .._devices import has_float64, refuse_during_capture
from .._engine import uncertainty
from .._engine.catalog import Definition
from .._errors import InvalidInputError
from .._formulas.intervals import Interval
from .._kernels import count_known_layout, take_back
from .._kernels.spec import BAD, DOUBLE, NAN, TALLY
from .._runtime import collectives
from .._state import CPU, Part, Store, Values, fresh, map_tensors, storage_device
from .._statistics.base import (
    TABLE,
    WEIGHTED,
    ScoreEvidence,
    Staged,
    Statistic,
    accumulate,
    fetch_tally,
    on_host,
    staged,
)
from .._statistics.inputs import Batch
from .._statistics.review import check_tally, invalid_rows_message
from .._statistics.specs import spec_for
from .._types import Data, Strategy
from ..metric import Metric, Result, squeezed

Commit = Callable[[], None] | None
_PACKAGE = __name__.partition(".")[0] + "."
_DERIVED = ("_settings", "_statistic", "_spec")


class ClassificationMetric(Metric[Result], wrap=False):
    """A subclass names its definition and task, and hands its constructor's `locals()` to this one."""

    _definition: ClassVar[Definition]
    _task: str
    _statistic: Statistic
    _customised: ClassVar[bool] = False  # whether a user's subclass has its own update, compute, forward or reset

    full_state_update = False
    validate_args: bool

    def __init_subclass__(cls, *, definition: Definition | None = None, task: str | None = None, **kwargs: Any) -> None:
        ours = cls.__module__.startswith(_PACKAGE)
        super().__init_subclass__(wrap=not ours, **kwargs)
        if not ours:
            base = next(base for base in cls.__mro__ if base.__module__.startswith(_PACKAGE))
            methods = ("update", "compute", "forward", "reset")
            cls._customised = any(getattr(cls, name) is not getattr(base, name) for name in methods)
        if definition is not None:
            cls._definition = definition
            cls.higher_is_better, cls.is_differentiable = definition.higher_is_better, definition.differentiable
        if task is not None:
            cls._task = task

    def __init__(self, scope: Mapping[str, Any]) -> None:
        arguments = {name: value for name, value in scope.items() if name not in ("self", "kwargs", "__class__")}
        options = dict(scope["kwargs"])
        for name in tuple(self.__dict__):
            self._refuse_clash(name)
        for keyword, default in self._definition.keywords(arguments).items():
            arguments.setdefault(keyword, options.pop(keyword, default))
        super().__init__(**options)
        self._argument_names = tuple(arguments)
        # Copies, as the metric would otherwise change with the caller's list or tensor when it is next configured.
        self.__dict__.update(map_tensors(lambda tensor: tensor.detach().to(CPU, copy=True), arguments))
        self._configure({})
        for name, slot in self._statistic.slots().items():
            self._store.declare(name, slot)

    # Settings

    def _configure(self, changes: Mapping[str, Any]) -> None:
        arguments = {name: self.__dict__[name] for name in self._argument_names} | dict(changes)
        settings, statistic = self._definition.configure(type(self).__name__, self._task, arguments)
        if changes and statistic != self._statistic:
            store, old = self._own(), self._statistic.slots()
            if store.touched or store.captured:
                raise ValueError(
                    f"{settings.name}: changing {', '.join(changes)} changes what is counted. Reset it first."
                )
            self._store = Store(
                {k: x for k, x in store.slots.items() if k not in old} | statistic.slots(), store.device
            ).emptied()
            self._persistent = set(self._store.slots) if self._persistent else set()
        self._settings, self._statistic = replace(settings, dtype=self._dtype), statistic
        self._spec = spec_for(statistic, CPU)
        self.__dict__.update(changes, _computed=None)
        self._ready()

    def _refuse_clash(self, name: str) -> None:
        """A subclass written for torchmetrics may use the name of one of our keywords for a purpose of its own."""
        if self._customised and name in ("from_logits", "nan_strategy", "raw_threshold"):
            advice = "Pass it to super().__init__, or give your own attribute another name."
            raise ValueError(f"{type(self).__name__}: {name} is a setting of the base class. {advice}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__.get("_argument_names", ()):
            self._refuse_clash(name)
            self._configure({name: value})
        else:
            super().__setattr__(name, value)

    def _ready(self) -> None:
        """Puts the spec's constants on the state's device. A traced step cannot, and uploads them as it goes."""
        if self._spec.device != self._store.device and not torch.compiler.is_compiling():
            self._spec = spec_for(self._statistic, self._store.device)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        super()._apply(fn, recurse)
        self._ready()
        return self

    def _cast_states(self, cast: Callable[[Tensor], Tensor]) -> None:
        self._configure({})  # Only the results are cast.

    def _description(self) -> dict[str, Any]:
        return self._statistic.description()

    def _sharing_key(self) -> Any:
        """Metrics with equal keys can share their state. None if this one cannot."""
        if self._customised or len(self._store.slots) != len(self._statistic.slots()):
            return None
        options = self.process_group, self.dist_sync_fn, self.distributed_available_fn, self.sync_on_compute
        return self._statistic, self.compute_on_cpu, self.compute_with_cache, *options

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in _DERIVED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._configure({})

    # Adding a batch

    def update(self, preds: Data, target: Data, *, sample_weight: Data | None = None) -> None:
        """Adds a batch to the state. A batch that is refused changes nothing."""
        self._update(preds, target, sample_weight, None)

    def _inputs(
        self, preds: Data, target: Data, *more: Any, sample_weight: Data | None = None
    ) -> tuple[Any, Any, Any, Any]:
        """The arguments of `update` as `_update` takes them."""
        if more:
            raise TypeError(f"{self._settings.name} takes preds and target. Pass weights as sample_weight=.")
        return preds, target, sample_weight, None

    def _update(self, preds: Any, target: Any, weight: Any, extra: Any) -> None:
        compiling, store = torch.compiler.is_compiling(), self._store
        if compiling and self._statistic.grows:
            return torch.compiler.disable(self._update)(preds, target, weight, extra)  # type: ignore[no-any-return]
        if store.sharers > 1 or self._local is not None:
            store = self._own()
        if weight is None and not compiling and self._count_again(preds, target):
            return self._commit(None)
        batch = self._accept(preds, target, weight, extra, False)
        return self._commit(self._stage(store.values, batch, (self,)))

    def _count_again(self, preds: Any, target: Any) -> bool:
        """`_accept` and `_stage` in one short step, where a kernel is all that they come to."""
        if not self._statistic.kernel_only:
            return False
        table = self._store.values[TABLE]
        left_out = count_known_layout(self._spec, preds, target, table)
        if left_out is not None and left_out != (0, 0):
            take_back(self._spec, preds, target, None, table)
        return left_out == (0, 0)

    def _accept(self, preds: Any, target: Any, weight: Any, extra: Any, keep_graph: bool) -> Batch:
        store = self._store
        batch = self._statistic.prepare(self._settings.name, store.device, preds, target, weight, extra)
        device = batch.preds.device
        if device != store.device or device != self._spec.device:
            self._follow(device)
            if device != store.device:
                where = f"its state is on {store.device} but the batch is on {device}"
                raise InvalidInputError(
                    f"{self._settings.name}: {where}. Move the batch, or call metric.to('{device}')."
                )
            self._ready()
        if weight is not None and WEIGHTED in store.slots and WEIGHTED not in store.values:
            refuse_during_capture(device)  # Each replay would make the weighted table anew.
        if batch.preds.requires_grad and not keep_graph:
            return batch._replace(preds=batch.preds.detach())
        return batch

    def _stage(self, values: Values, batch: Batch, members: Sequence["ClassificationMetric[Any]"]) -> Commit:
        """Begins to add a batch for the members that share this state, or refuses it if one of them objects."""
        if not batch.target.numel():
            return None
        if (self._statistic.needs_float64 or batch.weight is not None) and not has_float64(self._store.device):
            return self._stage_on_cpu(values, batch)[2]
        bad, nan, commit = self._statistic.stage(self._spec, values, batch)
        if bad or nan:
            for member in members:
                if (refusal := invalid_rows_message(member._settings, bad, nan, batch)) and member._can_refuse_now():
                    self._withdraw(values, batch)
                    raise InvalidInputError(f"{refusal} The batch was not counted.")
        return commit

    def _stage_on_cpu(self, values: Values, batch: Batch) -> Staged:
        """For a device without float64."""
        own = fresh(self._statistic.slots(), CPU)
        commit = self._statistic.stage(spec_for(self._statistic, CPU), own, Batch(*map_tensors(Tensor.cpu, [*batch])))[
            2
        ]
        if commit is not None:
            commit()
        return staged(values, map_tensors(lambda tensor: tensor.to(storage_device(self.device, tensor.dtype)), own))

    def _withdraw(self, values: Values, batch: Batch) -> None:
        if batch.target.numel():
            self._statistic.withdraw(self._spec, values, batch)

    def _commit(self, commit: Commit) -> None:
        store = self._store
        if commit is not None:
            commit()
            if self.compute_on_cpu:
                for name in store.lengths():
                    store.values[name][-1:] = [piece.cpu() for piece in store.values[name][-1:]]
        store.touched, store.stamp = True, None
        if not torch.compiler.is_compiling():
            store.updates += 1
            store.captured |= store.values[TABLE].is_cuda and torch.cuda.is_current_stream_capturing()

    def forward(self, *args: Any, **kwargs: Any) -> Result:
        """Adds a batch as `update` does, and returns its own result, with scores read as those of the whole stream."""
        if self._customised:
            return super().forward(*args, **kwargs)
        if torch.compiler.is_compiling() and self._statistic.grows:
            return torch.compiler.disable(self.forward)(*args, **kwargs)  # type: ignore[no-any-return]
        self._own()
        batch = self._accept(*self._inputs(*args, **kwargs), keep_graph=True)
        own = self._count_alone(batch, (self,))
        self._absorb(own)
        return self._score(own, batch, {})

    def _count_alone(self, batch: Batch, members: Sequence["ClassificationMetric[Any]"]) -> Values:
        running = self._store.values.items()
        own: Values = {name: [] if type(x) is list else torch.zeros_like(x) for name, x in running if name != WEIGHTED}
        if commit := self._stage(own, batch, members):
            commit()
        return own

    def _absorb(self, own: Values) -> None:
        change = map_tensors(Tensor.detach, own) if self._statistic.differentiable else own
        self._commit(lambda: accumulate(self._store.values, change))

    def _score(self, own: Values, batch: Batch, readouts: dict[Any, Any]) -> Result:
        """The result of a batch that was just absorbed. Members that share a state also share `readouts`."""
        store, settings = self._store, self._settings
        tally = store.values[TABLE]
        if self.dist_sync_on_step and self._distributed():
            tallied = {TABLE: replace(store.slots[TABLE], default=torch.zeros_like(tally[:TALLY]))}
            parts = [Part(store.slots, own, store.device), Part(tallied, {TABLE: tally[:TALLY]}, store.device)]
            own, whole = collectives.synchronise(parts, self.process_group, self.dist_sync_fn)
            tally, readouts = whole[TABLE], {}
        arrays = self._definition.takes_arrays
        key = arrays, settings.normalization, settings.thresholds_dtype
        if key not in readouts:
            readouts[key] = self._read_batch(own, tally, batch.preds.dtype == torch.float64, arrays)
        result: Result = map_tensors(squeezed, self._definition.formula(readouts[key], settings))
        self.__dict__["_forward_cache"] = map_tensors(Tensor.detach, result) if self.is_differentiable else result
        return result

    # Reading the state

    def _read_batch(self, values: Values, tally: Tensor, double: bool = False, arrays: bool = False) -> Any:
        """A read-out that never waits for the device. `tally` is that of the whole stream."""
        stream = ScoreEvidence(fetch_tally(tally), double, arrays) if on_host(tally) else ScoreEvidence(tally, double)
        return self._statistic.read(self._spec, values, stream, self._settings)

    def _read_local(self) -> Any:
        self._ready()
        stream = self._local if self._in_forward and self._local is not None else self._store
        return self._read_batch(self._store.values, stream.values[TABLE])

    def _read(self) -> Any:
        """The read-out over all ranks."""
        values = self._whole()
        self._ready()
        check_tally(self._settings, self._statistic, tally := fetch_tally(values[TABLE]))
        return self._statistic.read(self._spec, values, ScoreEvidence(tally, tally[DOUBLE] > 0), self._settings)

    def _result(self) -> Any:
        if self._in_forward:
            return self._definition.formula(self._read_local(), self._settings)
        values = self._whole()
        self._ready()
        return self._definition.result(self._statistic, self._spec, values, fetch_tally(values[TABLE]), self._settings)

    def compute(self) -> Result:
        """The result over all batches since the last reset, and over all ranks."""
        return self._cached(self._result)

    @property
    def skipped_rows(self) -> int:
        """How many rows this rank has left out, for a bad label or a NaN score."""
        return int(self._store.values[TABLE][BAD : NAN + 1].sum())

    def baseline(self, strategy: Strategy = "majority") -> Result:
        """This metric for a model that ignores its input, given the classes seen so far.

        "majority" always predicts the commonest class, "prior" guesses by the classes' shares, "uniform" at random.

        >>> from torchmetrics_lite.classification import BinaryAccuracy
        >>> metric = BinaryAccuracy()
        >>> metric.update([0.1, 0.2, 0.6, 0.9], [0, 0, 0, 1])
        >>> metric.compute(), metric.baseline("majority")
        (tensor(0.7500), tensor(0.7500))
        """
        result: Result = uncertainty.baseline(self._definition, self._read(), self._settings, strategy)
        return result

    def confidence_interval(self, level: float = 0.95, *, seed: int = 0) -> Interval:
        """The value with an interval for new data of the same kind, if rows are independent of each other.

        Raises a ValueError, with the reason, where the state cannot support one.

        >>> from torchmetrics_lite.classification import BinaryAccuracy
        >>> metric = BinaryAccuracy()
        >>> metric.update([1, 1, 0, 0] * 25, [1, 1, 0, 1] * 25)
        >>> print(metric.confidence_interval(0.95))
        0.7500 [0.6570, 0.8245] (Wilson)
        """
        return uncertainty.confidence_interval(self._definition, self._read(), self._settings, level, seed)
