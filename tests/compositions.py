"""Trees of metrics: each statistic and each kind of user's metric in each wrapper, and some in each pair of wrappers.

They follow from the registry and from `LAYERS`, which a test holds to the package's list of wrappers.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import pytest
import torch

import torchmetrics_lite as lite
from torchmetrics_lite import wrappers as w

from . import custom
from .helpers import fed
from .registry import ROWS, STATISTICS, Case

EVERY_ROW = torch.arange(ROWS)


@dataclass(frozen=True)
class Leaf:
    name: str
    make: Callable
    inputs: Callable
    target: int | None = 1  # where its labels are, if it checks them
    task: str = "binary"
    takes_parts: bool = True
    samplewise: bool = False

    def result(self, rows=EVERY_ROW):
        return fed(self.make(sync_on_compute=False), *(x[rows] for x in self.inputs())).compute()


@dataclass(frozen=True)
class Tree:
    leaf: Leaf
    layers: tuple  # from the inside out
    shape: tuple | None  # of the result, if that is a tensor

    def __repr__(self):
        return "(".join([*(layer.name for layer in reversed(self.layers)), self.leaf.name]) + ")" * len(self.layers)

    def has(self, *names):
        return any(layer.name in names for layer in self.layers)

    def is_outermost(self, *names):
        return bool(self.layers) and self.layers[-1].name in names

    def make(self):
        metric = self.leaf.make()
        for layer in self.layers:
            metric = layer.wrap(metric)
        return metric

    def arguments(self, rows, label=None):
        """Of `update`. With `label`, the last sample has that one."""
        args, kwargs = [x[rows] for x in self.leaf.inputs()], {}
        if label is not None:
            args[self.leaf.target][-1] = label
        for layer in self.layers:
            args, kwargs = layer.arguments(args, kwargs, rows)
        return args, kwargs

    def feed(self, metric, rows=EVERY_ROW, label=None, **more):
        args, kwargs = self.arguments(rows, label)
        torch.manual_seed(len(rows))
        return fed(metric, *args, **kwargs, **more)

    def leaf_result(self, result):
        """The leaf's result over all rows, out of the tree's."""
        for layer in reversed(self.layers):
            result = layer.unwrap(result)
        return result


@dataclass(frozen=True)
class Layer:
    name: str
    wrap: Callable
    fits: Callable = lambda tree: True
    arguments: Callable = lambda args, kwargs, rows: (args, kwargs)
    unwrap: Callable = lambda result: result
    shape: Callable = lambda shape: shape

    def around(self, tree):
        return replace(tree, layers=(*tree.layers, self), shape=self.shape(tree.shape))


def _no_tensor(_):
    return None


def _is_metric(tree):
    return not tree.is_outermost("MetricCollection")


def _has_fixed_shape(tree):
    return tree.shape is not None and not tree.leaf.samplewise


def _takes_parts(tree):
    """Windows, random draws and extremes depend on more than the rows of a part."""
    unfit = "Running", "BootStrapper", "MinMaxMetric", "MultitaskWrapper", "ByGroup", "Resampled"
    return tree.leaf.takes_parts and not tree.has(*unfit)


def _has_target(tree):
    return len(tree.leaf.inputs()) == 2 and not tree.has("MultitaskWrapper")


def _two_outputs(args, kwargs, rows):
    return [torch.stack([x, x], -1) for x in args], {key: torch.stack([x, x], -1) for key, x in kwargs.items()}


def _started_tracker(metric):
    tracker = w.MetricTracker(metric, maximize=True)
    tracker.increment()
    return tracker


def _beside_a_twin(metric):
    """The twin shares its state where it can."""
    return lite.MetricCollection({"member": metric, "twin": metric.clone()})


def _member(result):
    if "member" in result:
        return result["member"]
    return {key.removeprefix("member_"): value for key, value in result.items() if key.startswith("member_")}


LAYERS = [
    Layer(
        "ClasswiseWrapper",
        w.ClasswiseWrapper,
        lambda tree: _has_fixed_shape(tree) and len(tree.shape) == 1,
        unwrap=lambda result: torch.stack(list(result.values())),
        shape=_no_tensor,
    ),
    Layer("MinMaxMetric", w.MinMaxMetric, lambda tree: tree.shape == (), unwrap=lambda x: x["raw"], shape=_no_tensor),
    Layer("Running", lambda metric: w.Running(metric, 4), lambda tree: not tree.layers and _merges_batches(tree)),
    Layer("BootStrapper", lambda metric: w.BootStrapper(metric, 3), _has_fixed_shape, shape=_no_tensor),
    Layer(
        "MultioutputWrapper",
        lambda metric: w.MultioutputWrapper(metric, 2),
        _has_fixed_shape,
        _two_outputs,
        lambda result: result[1],
        lambda shape: (2, *shape),
    ),
    Layer(
        "MultitaskWrapper",
        lambda metric: w.MultitaskWrapper({"first": metric, "second": metric.clone()}),
        lambda tree: _has_target(tree) and not tree.has("ByGroup", "Resampled"),
        lambda args, kwargs, rows: ([{"first": x, "second": x} for x in args], kwargs),
        lambda result: result["second"],
        _no_tensor,
    ),
    Layer("MetricInputTransformer", w.MetricInputTransformer),
    Layer("LambdaInputTransformer", lambda metric: w.LambdaInputTransformer(metric, torch.nn.Identity())),
    Layer(
        "BinaryTargetTransformer",
        w.BinaryTargetTransformer,
        lambda tree: _has_target(tree) and tree.leaf.task != "multiclass",
    ),
    Layer("MetricTracker", _started_tracker),
    Layer(
        "ByGroup",
        lambda metric: lite.ByGroup(metric, ["north", "south", "east"]),
        _takes_parts,
        lambda args, kwargs, rows: (args, kwargs | {"groups": rows % 3}),
        lambda result: result.overall,
        _no_tensor,
    ),
    Layer(
        "Resampled",
        lambda metric: lite.Resampled(metric, 4),
        lambda tree: _takes_parts(tree) or [layer.name for layer in tree.layers] == ["ByGroup"],
        lambda args, kwargs, rows: (args, kwargs | {"cluster": rows // 2}),
    ),
    Layer("MetricCollection", _beside_a_twin, _is_metric, unwrap=_member, shape=_no_tensor),
]


def _merges_batches(tree):
    return tree.leaf.make().full_state_update is False


def _of_case(case):
    plain_inputs = len(case.inputs()) == 2 and "Mistakes" not in case.name
    takes_parts = plain_inputs and not case.samplewise and "auto" not in repr(case)
    return Leaf(repr(case), case.make, cache(case.inputs), case.target_index, case.task, takes_parts, case.samplewise)


def _foreign_metric(**options):
    import torchmetrics  # Here, as it takes seconds.

    return torchmetrics.MeanAbsoluteError(**options)


_BINARY = _of_case(Case("BinaryF1Score", {}))
# One of each way in which a tree treats a metric.
_KINDS = [
    _BINARY,
    _of_case(Case("MulticlassRecall", {"num_classes": 4, "average": None})),
    _of_case(Case("BinaryAUROC", {})),
    Leaf("MeanMetric", lite.MeanMetric, lambda: _BINARY.inputs()[:1], target=None),
    Leaf("R2Score", lite.R2Score, _BINARY.inputs, target=None),
    Leaf("SpearmanCorrCoef", lite.SpearmanCorrCoef, _BINARY.inputs, target=None),
    Leaf("a metric of torchmetrics", _foreign_metric, _BINARY.inputs, target=None),
    Leaf("a subclass", custom.FlippedF1, _BINARY.inputs),
    Leaf("a user's metric", custom.Errors, _BINARY.inputs, target=None),
]


def _alone(leaf):
    result = leaf.result()
    return Tree(leaf, (), tuple(result.shape) if isinstance(result, torch.Tensor) else None)


def _wrapped(trees):
    inner = [tree for tree in trees if not tree.is_outermost("MetricTracker")]  # A tracker is no metric.
    return [layer.around(tree) for tree in inner for layer in LAYERS if layer.fits(tree)]


@cache
def few_trees():
    return _wrapped([_alone(leaf) for leaf in _KINDS])


@cache
def more_trees():
    pairs = _wrapped(few_trees())
    in_collections = [LAYERS[-1].around(x) for x in pairs if x.leaf is _BINARY and not x.has(*_NOT_IN_COLLECTIONS)]
    return [*_wrapped([_alone(_of_case(case)) for case in STATISTICS]), *pairs, *in_collections]


_NOT_IN_COLLECTIONS = "MetricTracker", "MetricCollection"


def is_ours(tree):
    """The docs promise nothing of how torchmetrics' own metrics save, sync or move."""
    return tree.leaf.name != "a metric of torchmetrics"


def trees_where(condition=lambda tree: True):
    """Parametrises a law. Only `make test-exhaustive` runs it over them all."""
    quick = [pytest.param(tree, id=repr(tree)) for tree in few_trees() if condition(tree)]
    slow = [pytest.param(x, id=repr(x), marks=pytest.mark.exhaustive) for x in more_trees() if condition(x)]
    return pytest.mark.parametrize("tree", [*quick, *slow])
