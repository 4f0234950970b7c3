"""The spread of a metric over resampled rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import Unpack

from .._common.devices import CPU
from .._common.errors import InvalidInputError
from .._common.help import changed_settings, defaults_of
from .._common.types import BaseOptions
from .._composition import tree
from .._composition.tree import Outcome
from .._presentation.description import Axis, Description, Kind
from .._statistics.columns import length_of, rows_at
from ..metric import Metric
from ._checks import empty_copies, refuse_cuda_graph, require_count, require_metric
from ._delegating import Call, DelegatingWrapper

__all__ = ["BootStrapper"]


def _lengths(inputs: Any) -> Iterator[int]:
    for data in inputs:
        if isinstance(data, Mapping):
            yield from _lengths(data.values())
        elif (length := length_of(data)) is not None:
            yield length


def _resampled(data: Any, rows: Tensor) -> Any:
    if isinstance(data, Mapping):
        return {key: _resampled(item, rows) for key, item in data.items()}
    return data if length_of(data) is None else rows_at(data, rows)


def _are_shares(given: Any) -> bool:
    levels = np.array(given.tolist() if isinstance(given, Tensor) else given)
    return levels.dtype.kind in "iuf" and levels.ndim < 2 and bool(((levels >= 0) & (levels <= 1)).all())


def _stacked(results: Sequence[Any]) -> Tensor:
    if not all(isinstance(result, Tensor) and result.shape == results[0].shape for result in results):
        raise ValueError("BootStrapper needs a metric whose result is a tensor of a fixed shape, such as a score.")
    return torch.stack(list(results))


class BootStrapper(DelegatingWrapper[dict[str, Tensor]]):
    """Gives each of `num_bootstraps` copies of a metric its own resample of each batch, and summarises their results.

    Rows lie along the first axis of every input. "mean" and "std" have the shape of the metric's result; "raw" and a
    tensor of quantiles add a first axis. "poisson" resamples all batches as one. "multinomial" resamples within each
    batch, so small batches understate the spread. The draws follow `torch.manual_seed`. A resample whose value is NaN
    or 0 / 0 shows only in "raw".

    Inputs are those of the metric, each (N, ...). The result is a dict.

    Args:
        base_metric: The metric to copy.
        num_bootstraps: The number of copies.
        mean: Whether the result has "mean", over the copies.
        std: Whether it has "std", their standard deviation.
        quantile: One or several numbers from 0 to 1, for "quantile".
        raw: Whether it has "raw", the results of all copies.
        sampling_strategy: "poisson" or "multinomial".
        **kwargs: The options of `Metric`, which are set on the copies.

    >>> from torchmetrics_lite.classification import BinaryAccuracy
    >>> metric = BootStrapper(BinaryAccuracy(), num_bootstraps=20, raw=True)
    >>> metric.update([1, 0, 1, 1] * 50, [1, 0, 0, 1] * 50)
    >>> {name: tuple(value.shape) for name, value in metric.compute().items()}
    {'mean': (), 'std': (), 'raw': (20,)}
    """

    _fixed_settings = ("base_metric", "num_bootstraps")

    def __init__(
        self,
        base_metric: Metric,
        num_bootstraps: int = 10,
        mean: bool = True,
        std: bool = True,
        quantile: float | Sequence[float] | Tensor | None = None,
        raw: bool = False,
        sampling_strategy: Literal["poisson", "multinomial"] = "poisson",
        **kwargs: Unpack[BaseOptions],
    ) -> None:
        super().__init__(**kwargs)
        require_metric(self, "base_metric", base_metric)
        require_count(self, "num_bootstraps", num_bootstraps)
        if sampling_strategy not in ("poisson", "multinomial"):
            problem = f"sampling_strategy must be 'poisson' or 'multinomial', but is {sampling_strategy!r}"
            raise ValueError(f"BootStrapper: {problem}.")
        if quantile is not None and not _are_shares(quantile):
            raise ValueError(f"BootStrapper: quantile must be one or several numbers from 0 to 1, but is {quantile!r}.")
        self.metrics: Any = nn.ModuleList(empty_copies(type(self).__name__, base_metric, num_bootstraps))
        vars(self).update(num_bootstraps=num_bootstraps, sampling_strategy=sampling_strategy)
        self.mean, self.std, self.quantile, self.raw = mean, std, quantile, raw
        self._pass_on(kwargs)

    def extra_repr(self) -> str:
        names = ("num_bootstraps", "mean", "std", "quantile", "raw", "sampling_strategy")
        return changed_settings({name: getattr(self, name) for name in names}, defaults_of(BootStrapper.__init__))

    def _draw(self, size: int) -> Tensor:
        ones = torch.ones(size, device=CPU)
        if self.sampling_strategy == "multinomial" and size:
            return torch.multinomial(ones, size, replacement=True)
        return torch.repeat_interleave(torch.poisson(ones).long())

    def _held_metrics(self) -> Sequence[Any]:
        return list(self._modules["metrics"].children())  # type: ignore[union-attr]

    def _calls(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterator[Call]:
        lengths = sorted(set(_lengths([*args, kwargs])))
        if len(lengths) != 1:
            raise InvalidInputError(f"BootStrapper: the inputs must have one number of rows, but have {lengths}.")
        refuse_cuda_graph(self, self.device, "draw new rows")
        draws = [(metric, self._draw(lengths[0])) for metric in self._held_metrics()]
        # A copy that drew no row sits the batch out, unless the other ranks wait for it.
        for metric, rows in [(each, rows) for each, rows in draws if len(rows) or each.dist_sync_on_step] or draws:
            yield metric, [_resampled(data, rows) for data in args], _resampled(kwargs, rows)

    def _outcome_from(self, outcomes: Sequence[Outcome]) -> Outcome:
        """A resample whose value is NaN or 0 / 0, as without any positives, is left out, unless all are."""
        raw = _stacked([outcome.result for outcome in outcomes])
        defined = _stacked([outcome.defined() for outcome in outcomes])
        if not raw.is_floating_point():
            return tree.plain_outcome(self._summary(raw.float(), raw))
        values = defined.where(~defined.isnan().all(0), raw)
        return Outcome(self._summary(values, raw), lambda: self._summary(defined, defined))

    def _summary(self, values: Tensor, raw: Tensor) -> dict[str, Tensor]:
        summary, mean = {}, values.nanmean(0)
        if self.mean:
            summary["mean"] = mean
        if self.std:
            others = (values == values).sum(0) - 1
            summary["std"] = ((values - mean).square().nansum(0) / others.clamp(min=0)).sqrt()
        if self.quantile is not None:
            wide = values.to(torch.promote_types(values.dtype, torch.float32))
            levels = torch.as_tensor(self.quantile, dtype=wide.dtype, device=wide.device)
            summary["quantile"] = wide.nanquantile(levels, dim=0).to(values.dtype)
        if self.raw:
            summary["raw"] = raw
        return summary

    def _tree_describe(self) -> Description:
        each = tree.describe(self.metrics[0])._replace(interval=None, plot=None)
        several = (Axis("quantile"),) if torch.as_tensor(0.0 if self.quantile is None else self.quantile).ndim else ()
        entries = {
            "mean": each,
            "std": each._replace(limits=(0, math.inf), observed_limits=None, higher_is_better=None),
            "quantile": each._replace(axes=(*several, *each.axes)),
            "raw": each._replace(axes=(Axis("resample"), *each.axes)),
        }
        return Description(type(self).__name__, Kind.DICT, entries=entries)

    def _tree_is_traceable(self) -> bool:
        return False  # The resamples' lengths vary.
