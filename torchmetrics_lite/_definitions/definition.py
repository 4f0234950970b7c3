"""What a metric is: a `Definition` before it has its arguments, and a `Scorer` after."""

import enum
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor

from .._common.devices import CPU, storage_device, transfer
from .._common.errors import warn
from .._common.nan_results import Flaw, first_reason, has_nan, nan_where_flawed, nan_where_unlike, nan_with_warning
from .._common.nested import map_tensors
from .._common.settings import LATER_KEYWORDS, Settings, parse_settings
from .._formulas import baselines
from .._formulas.counts import RatioFormula
from .._formulas.intervals import Interval, NoInterval
from .._kernels import ratios
from .._kernels.batch import TABLE, WEIGHTED, Batch, on_host
from .._kernels.ratios.options import RatioOptions
from .._kernels.tally import COUNTED, NAN, too_many_nans
from .._presentation.description import SAMPLES, Axis, Description, Kind
from .._statistics.base import Statistic, Tally
from .._statistics.review import THIN_EVIDENCE, refusal, review, warn_of_nan_rows
from . import bindings, nan_rows
from .nan_rows import NEGATIVES, POSITIVES, RowsBehind
from .ratio_plans import plan_ratio
from .snapshot import Snapshot

Formula = Callable[[Any, Settings], Any]
Result = TypeVar("Result")

NO_AVERAGE = ("none", None)
USUAL_AVERAGES = ("micro", "macro", "weighted", *NO_AVERAGE)
NO_BASELINE = "has no baseline: that needs a metric of class counts, AUROC, average precision, log loss or Brier score."
NO_INTERVAL = "intervals are offered for scores made of class counts, binary AUROC, average precision and shares"
_KINDS_OF_NUMBERS = Kind.NUMBER, Kind.OPERATING_POINT, Kind.DICT


class Remarks(enum.Enum):
    """Which warnings go with a result."""

    NONE = enum.auto()
    ON_NAN = enum.auto()  # only the reason for a NaN, as for one batch
    ALL = enum.auto()


def _lies_between_0_and_1(result: Tensor) -> bool:
    """Then no value is 0 / 0, which shows as 0 or 1."""
    return all(0 < value < 1 for value in (result.flatten().tolist() if result.ndim else [result.item()]))


@dataclass(frozen=True)
class Definition:
    """A statistic and a formula over it. One definition serves all of a metric's tasks."""

    statistic: Callable[[Settings], Statistic]
    formula: Formula
    higher_is_better: bool | None = True
    averages: tuple[str | None, ...] = USUAL_AVERAGES
    bind: Callable[..., Batch] = bindings.preds_and_target
    has_parts: bool = True  # whether it can be kept for each group or bucket
    any_classes: bool = False  # Each batch says how many classes there are.
    takes_zero_division: bool = False
    lacking: tuple[str, ...] = ()  # the usual keywords that it does not take, and that are None
    takes_sample_means: bool = False  # `multidim_average="mean"`
    later_keywords: tuple[str, ...] = ()  # those of LATER_KEYWORDS that it gained, beside `class_names`
    differentiable: bool = False
    takes_arrays: bool = False  # The formula also takes counts as NumPy arrays, and then returns a tensor on the CPU.
    warning: Callable[[Any, Settings], str | None] | None = None  # what `compute` warns of, given the read-out
    result_warning: Callable[[Any], str | None] | None = None  # the same, given the result
    flaw: Callable[[Formula, Any, Settings], Flaw | None] | None = None  # against a read-out; it never waits
    why_nan: str = "it is 0 / 0 for these rows."  # where neither of those gives a reason
    rests_on: tuple[str, ...] = (POSITIVES, NEGATIVES)  # the rows of which a binary value needs enough
    of_dependent_rows: Callable[[Any], Any] = lambda result: result  # for rows that come in samples or clusters
    of_buckets: Callable[[Any, Any, Iterator[Any]], Any] | None = None  # the same, given its and each bucket's read-out
    baseline: "Callable[[Definition, Any, Settings, str], Any] | None" = None
    interval: "Callable[[Definition, Any, Settings, float, int], Interval] | None" = None
    # What its result means
    kind: Kind = Kind.NUMBER
    limits: tuple[float, float] = (0, 1)  # of the value, and so of an interval
    limits_of: Callable[[Any, Settings], tuple[float, float]] | None = None  # in their place, given the stream's tally
    needs_rows: bool = True  # False if it has a value without any, as a sum has
    holds_ratios: bool = False  # for a result that is no score, and that has no value without rows all the same
    is_test: bool = False  # whether its result holds an interval or a p-value
    survives_nan_rows: bool = False  # whether the other rows' result is right however many there are
    direction: bool | None = None  # whether higher is better, where the attribute, as in torchmetrics, does not say so
    per_class: Callable[[Settings], bool] = lambda _: False  # whether it has a value for each class or label
    axis_kind: str = "class"  # or "output", if that is what it has a value for
    last_axis: Axis | None = None
    entries: Callable[[Settings, Description], Mapping[str, Description]] | None = None  # of a dict, given a number's
    undefined: Callable[[Any, Settings], Tensor] | None = None  # which values are 0 / 0, where they are not NaN
    scores_whole_samples: bool = False  # A multiclass sample is one row, whatever its further axes.
    ratio: RatioFormula | None = None  # What the formula averages, if it does no more. A kernel can then stand in.
    proportion: RatioFormula | None = None  # The value of one class, if it is a share of rows.
    micro_proportion: RatioFormula | None = None  # The same for the multiclass micro average.

    def keywords(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments that a signature with these names leaves to its **kwargs, with their defaults."""
        keywords: dict[str, Any] = {"class_names": None, "from_logits": None, "nan_strategy": "warn"}
        if "threshold" in arguments:
            keywords["raw_threshold"] = None
        if "thresholds" in arguments and not {"num_classes", "num_labels"} & set(arguments):
            keywords["normalization"] = "sigmoid"
        if "validate_args" not in arguments:
            keywords["validate_args"] = True
        if self.takes_zero_division:
            keywords["zero_division"] = 0
        return {name: default for name, default in keywords.items() if name not in self.lacking}

    def later_defaults(self, task: str) -> dict[str, Any]:
        """The later keywords that this task's form takes, with their defaults."""
        lacking = {"binary": ("classes", "multi_class"), "multilabel": ("multi_class",)}.get(task, ())
        later = [name for name in (*self.later_keywords, "class_names") if name not in self.lacking]
        return {name: LATER_KEYWORDS[name] for name in later if name not in lacking}

    def configure(self, name: str, task: str, arguments: Mapping[str, Any]) -> "Scorer":
        settings = parse_settings(name, task, {**arguments, **dict.fromkeys(self.lacking)}, self.averages)
        any_classes = self.any_classes or (self.micro_proportion and settings.average == "micro")
        if settings.classes is None and not any_classes:
            exception = ", unless average is micro" if self.micro_proportion else ""
            raise ValueError(f"{name}: num_classes is needed{exception}. class_names also give it.")
        if settings.multidim_average == "mean" and (settings.average == "samples" or not self.takes_sample_means):
            advice = "ratios of counts, such as F1 and the Jaccard index, and not for average='samples'"
            raise ValueError(f"{name}: multidim_average='mean' is for {advice}.")
        return Scorer(self, settings, self.statistic(settings))


@dataclass(frozen=True)
class Scorer:
    """A definition with its settings. It judges rows and turns a state into results, but holds no state."""

    definition: Definition
    settings: Settings
    statistic: Statistic

    def with_dtype(self, dtype: torch.dtype) -> "Scorer":
        return replace(self, settings=replace(self.settings, dtype=dtype))

    def refusal(self, bad: int, nan: int, batch: Batch | None = None) -> str | None:
        """Why a batch with that many bad and NaN rows is refused, if it is."""
        return refusal(self.settings, self.statistic, bad, nan, batch)

    def describe(self) -> Description:
        definition, settings = self.definition, self.settings
        axes = [SAMPLES] if settings.samplewise else []
        if definition.per_class(settings):
            axes.append(Axis(definition.axis_kind, settings.scored_classes))
        if definition.last_axis is not None:
            axes.append(definition.last_axis)
        better = definition.higher_is_better if definition.direction is None else definition.direction
        own = Description(settings.name, definition.kind, tuple(axes), settings.limits or definition.limits, better)
        if definition.entries is None:
            return own
        return Description(settings.name, Kind.DICT, higher_is_better=better, entries=definition.entries(settings, own))

    def limits(self, tally: Any) -> tuple[float, float]:
        """Of the value of a stream with this tally."""
        definition = self.definition
        return definition.limits if definition.limits_of is None else definition.limits_of(tally, self.settings)

    @cached_property
    def _with_nan_for_zero_division(self) -> Settings:
        return replace(self.settings, zero_division=math.nan)

    @property
    def scores_at_once(self) -> bool:
        """Whether it is a score whose formula can run under `torch.vmap`."""
        has_fixed_shapes = self.settings.multi_class != "ovo" and self.settings.thresholds != "auto"
        return self.definition.kind is Kind.NUMBER and has_fixed_shapes and self.describe().is_score

    def defined(self, result: Any, read: Callable[[], Any], may_look: bool = True) -> Any:
        """A result with NaN wherever it is 0 / 0, unless `zero_division=1`. `read` gives the read-out behind it."""
        definition = self.definition
        if definition.kind is Kind.NUMBER and definition.takes_zero_division and definition.last_axis is None:
            if self.settings.zero_division != 0 or (may_look and on_host(result) and _lies_between_0_and_1(result)):
                return result
            undefined = definition.formula(read(), self._with_nan_for_zero_division).isnan()
        elif definition.undefined is not None:
            undefined = definition.undefined(read(), self.settings)
        else:
            return result
        return map_tensors(
            lambda value: value.masked_fill(transfer(undefined, value.device).view(value.shape), math.nan), result
        )

    @cached_property
    def _ratio_options(self) -> RatioOptions | None:
        return plan_ratio(self.definition.ratio, self.definition.formula, self.statistic, self.settings)

    def value_by_kernel(self, table: Tensor, stream: Tensor) -> Tensor | None:
        """The value of an unweighted table in one step, if there is a kernel for it. `stream` is the running table."""
        if (options := self._ratio_options) is None:
            return None
        from_logits = self.settings.from_logits
        logits = stream if from_logits is None and not options.multiclass else bool(from_logits)
        return ratios.KERNEL.run_tuned(options, table, logits)

    def value(self, readout: Any) -> Any:
        """The formula alone, which never waits for the device."""
        return self.definition.formula(readout, self.settings)

    @property
    def gives_ratios(self) -> bool:
        """As opposed to counts, curves and rows, which are what they are without any rows too."""
        definition, settings = self.definition, self.settings
        is_number = definition.kind in (Kind.NUMBER, Kind.OPERATING_POINT) and definition.last_axis is None
        is_ratio = (is_number and not settings.samplewise) or definition.holds_ratios or settings.normalize is not None
        return definition.needs_rows and is_ratio

    def flaws_of_rows(self, tally: Tally, stream: Tally) -> list[Flaw]:
        """Against any result of the rows with this tally, which are all of a stream or one batch."""
        if type(tally) is list and tally[COUNTED] and not tally[NAN]:
            return self.statistic.flaws(tally, stream)
        flaws = []
        if self._minds_nan_rows:
            reason = f"too many rows are {self.statistic.nan_phrase}. {nan_rows.WITH_IGNORE}"
            flaws.append(Flaw(too_many_nans(tally[NAN], tally[COUNTED]), reason))
        if self.gives_ratios:
            flaws.append(Flaw(tally[COUNTED] == 0, "no rows have been counted since the last reset."))
        return flaws + self.statistic.flaws(tally, stream)

    @property
    def _minds_nan_rows(self) -> bool:
        return not (self.settings.ignores_nan or self.definition.survives_nan_rows)

    def _flaws_of_readout(self, readout: Any, behind: RowsBehind | None) -> list[Flaw]:
        definition, settings, flaws = self.definition, self.settings, []
        if behind is not None and behind.nan and self._minds_nan_rows and not settings.samplewise:
            has_classes = self.gives_ratios and definition.kind in _KINDS_OF_NUMBERS
            judged, per_class = readout if has_classes else None, definition.per_class(settings)
            flaws.append(
                Flaw(nan_rows.in_doubt(judged, behind, settings, definition.rests_on, per_class), nan_rows.REASON)
            )
        if definition.flaw is not None and (flaw := definition.flaw(definition.formula, readout, settings)):
            flaws.append(flaw)
        return flaws

    def reason_for_nan(self, snapshot: Snapshot) -> str | None:
        """After the errors and warnings about a whole stream's rows."""
        settings, tally, stream = self.settings, snapshot.tally, snapshot.stream
        review(settings, self.statistic, tally, stream)
        if (reason := stream.loss or first_reason(self.flaws_of_rows(tally, tally))) is not None:
            return reason
        if tally[NAN] and not settings.ignores_nan:
            warn_of_nan_rows(settings, self.statistic)
        if not tally[COUNTED] and self.definition.needs_rows:
            warn(f"{settings.name}: no rows have been counted, so the result says nothing about the model.")
        elif not stream.touched:
            warn(f"{settings.name}: compute was called before any update.")
        return None

    def answer(self, snapshot: Snapshot, ask: Callable[[Snapshot], Result]) -> Result:
        """What `ask` makes of a whole stream, or NaN where that may be wrong. Every answer to a user comes by this."""
        name, reason = self.settings.name, self.reason_for_nan(snapshot)
        if reason is not None:
            return nan_with_warning(name, ask(snapshot), reason)
        if thin := self.statistic.thinly_proved_logits(self.settings, snapshot.values, snapshot.tally):
            return nan_where_unlike(name, ask(snapshot), ask(snapshot.as_probabilities(thin)), THIN_EVIDENCE)
        return ask(snapshot)

    def readout(self, snapshot: Snapshot) -> Any:
        return snapshot.readout(self.statistic, self.settings, arrays=False)

    def final_value(self, snapshot: Snapshot) -> Any:
        return self.answer(snapshot, self._value_of_stream)

    def _value_of_stream(self, snapshot: Snapshot) -> Any:
        definition, settings, device, tally = self.definition, self.settings, snapshot.spec.device, snapshot.tally
        if device == CPU and WEIGHTED not in snapshot.values and not tally[NAN]:
            value = self.value_by_kernel(snapshot.values[TABLE], snapshot.values[TABLE])
            if value is not None and not has_nan(value):
                return value
        readout = snapshot.readout(self.statistic, settings, definition.takes_arrays)
        behind = RowsBehind(tally[COUNTED], tally[NAN])
        result = self.judged(readout, behind, snapshot.stream.extra_dims, self._remarks_on_stream(snapshot))
        if definition.takes_arrays and device != CPU:
            return transfer(result, storage_device(device, result.dtype))
        return result

    def _remarks_on_stream(self, snapshot: Snapshot) -> Remarks:
        """None if all has been said. Nor is an aggregate worth a second wait for its device."""
        tally = snapshot.tally
        if not snapshot.stream.touched or first_reason(self.flaws_of_rows(tally, tally)):
            return Remarks.NONE
        if self.definition.needs_rows:
            return Remarks.ALL if tally[COUNTED] else Remarks.NONE
        return Remarks.ALL if snapshot.spec.device == CPU or not tally[COUNTED] else Remarks.NONE

    def value_of_batch(self, readout: Any, tally: Tally, stream: Tally, dependent_rows: bool) -> Any:
        """What `compute` would give for it. A NaN gets its reason if the tallies are on the host."""
        if isinstance(tally, Tensor):
            result = self.judged(readout, None, dependent_rows, Remarks.NONE)
            is_count = isinstance(result, Tensor) and not result.is_floating_point()
            return result if is_count else nan_where_flawed(self.flaws_of_rows(tally, stream), result)
        holding = [flaw for flaw in self.flaws_of_rows(tally, stream) if flaw.holds]
        behind = RowsBehind(tally[COUNTED], tally[NAN])
        result = self.judged(readout, behind, dependent_rows, Remarks.NONE if holding else Remarks.ON_NAN)
        if holding and (blank := nan_where_flawed(holding, result)) is not result:
            warn(f"{self.settings.name}: the result is NaN, as {holding[0].reason}")
            return blank
        return result

    def judged(self, readout: Any, behind: RowsBehind | None, dependent_rows: bool, remarks: Remarks) -> Any:
        """The formula, with NaN where this read-out has no right value. Only remarks wait for the device."""
        definition = self.definition
        result = definition.formula(readout, self.settings)
        if dependent_rows:
            result = definition.of_dependent_rows(result)
        if flaws := self._flaws_of_readout(readout, behind):
            if remarks is not Remarks.NONE and (reason := first_reason(flaws)):
                warn(f"{self.settings.name}: the result is NaN, as {reason}")
                remarks = Remarks.NONE
            result = nan_where_flawed(flaws, result)
        if remarks is Remarks.ALL or (remarks is Remarks.ON_NAN and has_nan(result)):
            self._remark_on(readout, result)
        return result

    def _remark_on(self, readout: Any, result: Any) -> None:
        definition, settings = self.definition, self.settings
        of_readout = definition.warning and definition.warning(readout, settings)
        remarks = [x for x in (of_readout, definition.result_warning and definition.result_warning(result)) if x]
        if not (remarks or settings.asks_for_nan) and definition.kind in _KINDS_OF_NUMBERS and has_nan(result):
            remarks = [f"a value is NaN, as {definition.why_nan}"]
        for remark in remarks:
            warn(f"{settings.name}: {remark}")

    def baseline(self, snapshot: Snapshot, strategy: str) -> Any:
        name = self.settings.name
        if strategy not in baselines.STRATEGIES:
            raise ValueError(f"{name}: strategy must be one of {baselines.STRATEGIES}, but is {strategy!r}.")
        if (baseline := self.definition.baseline) is None:
            raise ValueError(f"{name} {NO_BASELINE}")
        return self.answer(snapshot, lambda x: baseline(self.definition, self.readout(x), self.settings, strategy))

    def confidence_interval(self, snapshot: Snapshot, level: float, seed: int) -> Interval:
        definition, settings = self.definition, replace(self.settings, dtype=torch.float64)
        if not 0 < level < 1:
            raise ValueError(f"{settings.name}: the confidence level must lie between 0 and 1, but is {level!r}.")

        def interval(snapshot: Snapshot) -> Interval:
            if settings.samplewise:
                raise NoInterval("it is computed per sample")
            if definition.interval is None:
                raise NoInterval(NO_INTERVAL)
            if snapshot.stream.extra_dims and not (definition.scores_whole_samples and settings.task == "multiclass"):
                raise NoInterval("the targets had further axes, such as pixels or tokens, which are not independent")
            readout = self.readout(snapshot)
            found = definition.interval(definition, readout, settings, level, seed)
            flaws = self._flaws_of_readout(readout, RowsBehind(snapshot.tally[COUNTED], snapshot.tally[NAN]))
            return nan_with_warning(settings.name, found, first_reason(flaws))

        try:
            return self.answer(snapshot, interval)
        except NoInterval as reason:
            advice = "Resampled(metric) has an interval for any score over all samples."
            raise ValueError(f"{settings.name} has no honest confidence interval here: {reason}. {advice}") from None
