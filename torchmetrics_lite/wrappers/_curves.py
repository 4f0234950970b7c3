"""Draws the curve of a `ByGroup` or a `Resampled`: one for each group, and with buckets its band."""

from typing import TYPE_CHECKING, Any

from .._composition import tree
from .._formulas.calibration import reliability
from .._partitions.stacked import StackedResults
from .._presentation.description import Kind
from .._presentation.groups import group_text
from .._resampling.bands import band_of
from ._partitioned import PartitionedWrapper

if TYPE_CHECKING:
    from .._presentation.plots import Picture


def has_curve(wrapper: PartitionedWrapper[Any]) -> bool:
    """A calibration error has its reliability diagram."""
    if wrapper.partition.average is not None:
        return False
    return hasattr(type(wrapper.template), "bins") or tree.describe(wrapper.template).kind is Kind.CURVE


def _draw_one(wrapper: PartitionedWrapper[Any], results: StackedResults, parts: slice, ax: Any, label: str) -> Any:
    from .._presentation.plots import draw_band, draw_reliability

    value, settings = results.outcome(parts).result, results.scorer.settings
    if results.scorer.definition.kind is Kind.CURVE:
        ax = wrapper.template.plot(value, ax=ax, label=label)[1]
    else:
        bins = reliability(results.subsets.union(parts, settings), settings)
        ax = draw_reliability(bins, float(value), settings.task == "binary", ax, label)[1]
    if wrapper.partition.buckets > 1 and (band := band_of(results, parts)) is not None:
        draw_band(*band, ax)
    return ax


def draw_curves_of(wrapper: PartitionedWrapper[Any], ax: Any, label: str | None) -> "Picture":
    (results,), partition = wrapper.subset_results(), wrapper.partition
    if not (isinstance(results, StackedResults) and any(results.rows)):
        raise ValueError(f"{type(wrapper).__name__}: it draws the curve of a built-in metric that has a result.")
    spans = {group_text(name): partition.span(index) for index, name in enumerate(partition.groups or ())}
    for name, parts in (spans or {"": partition.span()}).items():
        if any(results.rows[parts]):
            ax = _draw_one(wrapper, results, parts, ax, ", ".join(filter(None, [label, name])))
    return ax.figure, ax
