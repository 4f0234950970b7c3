"""What is promised of a metric, said once for every tree of them.

A metric, a collection and a wrapper are each a `Node`, which holds any others as submodules. Its `_tree_` methods are
what differs between them. The functions here call those, or treat a user's metric or torchmetrics' as best they can.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from .._common.errors import warn
from .._common.nan_results import has_nan
from .._interop import ignite, torchmetrics_compat
from .._interop.subclassing import overrides, runs_users_code
from .._metric_state import sync
from .._metric_state.metric_state import OPTION_NAMES, has_metric_state, state_of
from .._metric_state.missing_rows import MissingRows
from .._metric_state.store import MOST_STATE_BYTES
from .._metric_state.transaction import Transaction, all_or_none
from .._presentation.description import Axis, Description, Kind
from .._presentation.flat import flat_numbers
from .._presentation.groups import Groups
from . import loading

HELD_ATTRIBUTES = ("validate_args", "skipped_rows")
_MOST_COPIES = 100_000  # A thousand take about a second to make.


class Outcome(NamedTuple):
    result: Any
    defined: Callable[[], Any]  # the same with NaN wherever it is 0 / 0, for whatever ranks or averages results


def plain_outcome(result: Any) -> Outcome:
    """Of a metric that says nothing of 0 / 0."""
    return Outcome(result, lambda: result)


# To be called after the commit. None unless the transaction scores the batch.
StepOutcome: TypeAlias = Callable[[], Outcome] | None


class Node(nn.Module):
    _is_customised: ClassVar[bool] = False  # whether a user's subclass replaces how it takes batches or gives results
    _tree_answers_for_held: ClassVar[bool] = False  # whether its options and settings are those of what it holds

    # What each kind of node says of itself

    def _tree_stage(self, work: Transaction, args: Sequence[Any], kwargs: Mapping[str, Any]) -> StepOutcome:
        """Stages the arguments of `update`."""
        raise NotImplementedError

    def _tree_merge(self, work: Transaction, other: Any) -> None:
        """Stages the addition of another's state."""
        raise NotImplementedError

    def _tree_outcome(self) -> Outcome:
        """Of `compute`."""
        raise NotImplementedError

    def _tree_describe(self) -> Description:
        raise NotImplementedError

    def _tree_keywords(self) -> frozenset[str] | None:
        """Those that `update` takes; None for any."""
        return torchmetrics_compat.keywords_of(type(self).update)  # type: ignore[attr-defined]

    def _tree_optional_keywords(self) -> frozenset[str]:
        """Those with a default."""
        return torchmetrics_compat.optional_keywords_of(type(self).update)  # type: ignore[attr-defined]

    def _tree_is_traceable(self) -> bool:
        """Whether a compiled step can trace `_tree_stage`."""
        return True

    def _tree_presents(self) -> Any:
        """The one metric to which it hands each batch unchanged, if it only shows that one's result in another form."""
        return None

    def _tree_present(self, outcome: Outcome, of_step: bool) -> Outcome:
        """What it then makes of that metric's outcome."""
        raise NotImplementedError

    def _tree_before_sync(self) -> None:
        """Brings the states within up to date."""

    def _tree_continue_from(self, earlier: Any) -> None:
        """For an empty node: takes over what its twin with the batch before knows of the whole stream."""
        if (built_in := vars(self).get("_built_in")) is not None:
            built_in.continue_from(state_of(earlier).store)

    # What all do alike

    def sync(
        self,
        dist_sync_fn: Callable[..., list[Tensor]] | None = None,
        process_group: Any = None,
        should_sync: bool = True,
        distributed_available: Callable[[], bool] | None = None,
    ) -> None:
        """Shows the state of all ranks in place of this rank's, until `unsync`. Every rank must call it."""
        if not should_sync:
            return
        nodes, others = _synced_with(self)
        states = {path: state_of(node) for path, node in nodes.items() if has_metric_state(node)}
        if any(state.local is not None for state in states.values()):
            raise RuntimeError(f"{type(self).__name__} is synced already.")
        for node in nodes.values():
            node._tree_before_sync()
        sync.show_synced_states(states, dist_sync_fn, process_group, distributed_available)
        for other in others:
            other.sync(dist_sync_fn, process_group, should_sync, distributed_available)

    def unsync(self, should_unsync: bool = True) -> None:
        """Goes back to this rank's own state."""
        if not should_unsync:
            return
        nodes, others = _synced_with(self)
        states = [state_of(node) for node in nodes.values() if has_metric_state(node)]
        if states and not is_synced(self):
            raise RuntimeError(f"{type(self).__name__} is not synced.")
        for state in states:
            state.show_local_state()
        for other in others:
            other.unsync(is_synced(other))

    @contextlib.contextmanager
    def sync_context(
        self,
        dist_sync_fn: Callable[..., list[Tensor]] | None = None,
        process_group: Any = None,
        should_sync: bool = True,
        should_unsync: bool = True,
        distributed_available: Callable[[], bool] | None = None,
    ) -> Iterator[None]:
        """`sync` on entry and `unsync` on exit."""
        self.sync(dist_sync_fn, process_group, should_sync, distributed_available)
        try:
            yield
        finally:
            self.unsync(should_unsync and is_synced(self))

    def _tree_upgrade_entries(self, state_dict: dict[str, Any], prefix: str) -> None:
        """Rewrites its entries, if an earlier format version had other metrics within it."""

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        """All that it holds is checked before the first metric loads, so that a refusal changes none."""
        self._tree_upgrade_entries(state_dict, prefix)
        loading.check_held(self, state_dict, prefix)
        if has_metric_state(self):
            loading.load(self, state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    def flat(self, result: Any = None) -> dict[str, float]:
        """A result (by default `compute()`) as `{name: float}`, for any logger.

        Values per class or group, reports and operating points get a key for each number, such as "f1/3". Curves,
        matrices and values per sample are left out.
        """
        return flat_numbers(type(self).__name__, describe(self), self.compute() if result is None else result)  # type: ignore[operator]

    def attach(self, engine: Any, name: str) -> None:
        """Runs over each epoch of an Ignite engine, and puts the result in `engine.state.metrics[name]`."""
        ignite.attach(self, engine, name)


# Finding metrics


def is_metric(module: object) -> bool:
    """Ours or torchmetrics', and also a collection."""
    return (
        isinstance(module, Node)
        or torchmetrics_compat.is_metric_class(type(module))
        or torchmetrics_compat.is_collection(module)
    )


def held_by(module: nn.Module) -> dict[str, Any]:
    """The outermost metrics and collections within a module, by their paths."""
    found = {}
    for name, child in module.named_children():
        if is_metric(child):
            found[name] = child
        else:
            found.update({f"{name}.{path}": metric for path, metric in held_by(child).items()})
    return found


def inner(metric: Any) -> Any:
    """The metric that takes the batches: this one, or the one that it merely presents."""
    while not runs_users_code(metric) and (presented := metric._tree_presents()) is not None:
        metric = presented
    return metric


def presented(metric: Any, outcome: Outcome, of_step: bool = False) -> Outcome:
    """What `metric` makes of an outcome of its `inner` metric."""
    if runs_users_code(metric) or (held := metric._tree_presents()) is None:
        return outcome
    shown: Outcome = metric._tree_present(presented(held, outcome, of_step), of_step)
    return shown


# Batches and merges


def stage_batch(work: Transaction, metric: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> StepOutcome:
    if not runs_users_code(metric):
        step: StepOutcome = metric._tree_stage(work, args, kwargs)
        return step
    if not work.scores_batch:
        work.users_steps.append(functools.partial(metric.update, *args, **kwargs))
        return None
    results: list[Any] = []
    work.users_steps.append(lambda: results.append(metric(*args, **kwargs)))
    return lambda: plain_outcome(results[0])


def is_traceable(metric: Any) -> bool:
    """A user's code may break the graph where it likes."""
    return runs_users_code(metric) or bool(metric._tree_is_traceable())


def add_batch(node: Node, args: Sequence[Any], kwargs: Mapping[str, Any], scores_batch: bool) -> Any:
    """`update`, or with `scores_batch` `forward`, for all built-in metrics in the tree or for none."""
    if is_dynamo_compiling() and not node._tree_is_traceable():
        return torch.compiler.disable(add_batch)(node, args, kwargs, scores_batch)
    step = change_whole(node, node._tree_stage, args, kwargs, scores_batch=scores_batch)
    return None if step is None else step().result


def change_whole(root: nn.Module, stage: Callable[..., Any], *arguments: Any, scores_batch: bool = False) -> Any:
    """`all_or_none`. After Ctrl-C some metrics may have what others lack, so none has a result until it is reset."""
    try:
        return all_or_none(stage, *arguments, scores_batch=scores_batch)
    except KeyboardInterrupt:
        for module in filter(has_metric_state, root.modules()):
            state_of(module).store.inherit(MissingRows(interrupted=True), False)
        raise


def keywords_of(metric: Any) -> frozenset[str] | None:
    """Those that its `update` takes; None for any."""
    if isinstance(metric, Node) and not overrides(metric, "update"):
        return metric._tree_keywords()
    return torchmetrics_compat.keywords_of(type(metric).update)


def optional_keywords_of(metric: nn.Module) -> frozenset[str]:
    """Those with a default, in the `update` of any metric in the tree."""
    found: set[str] = set()
    for module in metric.modules():
        if isinstance(module, Node):
            found |= module._tree_optional_keywords()
        elif is_metric(module):
            found |= torchmetrics_compat.optional_keywords_of(type(module).update)  # type: ignore[attr-defined]
    return frozenset(found)


def keywords_of_any(metrics: Sequence[Any]) -> frozenset[str] | None:
    taken = [keywords_of(metric) for metric in metrics]
    return None if None in taken else frozenset([name for own in taken for name in own or ()])


def stage_merging(work: Transaction, metric: Any, other: Any) -> None:
    """Stages the addition of the state of `other`, and of the metrics within it."""
    if isinstance(metric, Node) and overrides(metric, "merge_state"):
        work.users_steps.append(lambda: metric.merge_state(other))  # type: ignore[operator]
    elif isinstance(metric, Node):
        metric._tree_merge(work, other)
    else:
        if not torchmetrics_compat.is_collection(metric):
            work.users_steps.append(functools.partial(torchmetrics_compat.merge, metric, other))
        stage_merging_held(work, metric, other)


def stage_merging_held(work: Transaction, holder: nn.Module, other: nn.Module) -> None:
    ours, theirs = held_by(holder), held_by(other)
    if ours.keys() != theirs.keys():
        raise ValueError(f"{type(holder).__name__}: cannot merge, as it holds {list(ours)}, not {list(theirs)}.")
    for path, held in ours.items():
        stage_merging(work, held, theirs[path])


def continue_from(metric: Any, earlier: Any) -> None:
    is_wrapper = isinstance(metric, Node) and metric._tree_answers_for_held
    for node, twin in zip(metric.modules(), earlier.modules()) if is_wrapper else [(metric, earlier)]:
        if isinstance(node, Node):
            node._tree_continue_from(twin)


def merge_into(metric: Any, other: Any) -> None:
    all_or_none(stage_merging, metric, other)


# Results


def outcome_of(metric: Any) -> Outcome:
    """Of `compute`."""
    if isinstance(metric, Node) and not overrides(metric, "compute"):
        return metric._tree_outcome()
    return plain_outcome(metric.compute())


def defined_result(metric: Any, owner: str = "plot") -> Any:
    """For a table or a picture: the result of `compute` with NaN for 0 / 0."""
    outcome = outcome_of(metric)
    result, defined = outcome.result, outcome.defined()
    overall = [x.overall if isinstance(x, Groups) else x for x in (result, defined)]
    if has_nan(overall[1]) and not has_nan(overall[0]):
        warn(f"{owner}: a value of {type(metric).__name__} is 0 / 0, so it is NaN.")
    return defined


def describe(metric: Any) -> Description:
    """Of a result that a user's `compute` has made, only its direction is known, and perhaps its classes."""
    if isinstance(metric, Node) and not overrides(metric, "compute"):
        return metric._tree_describe()
    cautious = Description(type(metric).__name__, higher_is_better=getattr(metric, "higher_is_better", None))
    if hasattr(metric, "num_outputs") or hasattr(metric, "multioutput"):
        cautious = cautious._replace(plain_axis=Axis("output"))
    if not isinstance(metric, Node):
        return cautious
    if hasattr(metric, "confidence_interval") and overrides(metric, "confidence_interval"):
        cautious = cautious._replace(interval=lambda level, _: metric.confidence_interval(level))  # type: ignore[operator]
    inherited = metric._tree_describe()
    has_classes = inherited.kind is Kind.NUMBER and all(axis.kind != "sample" for axis in inherited.axes)
    return cautious._replace(axes=inherited.axes) if has_classes else cautious


# Ranks


def _synced_with(root: Node) -> tuple[dict[str, Node], list[Any]]:
    """The nodes that the root's `sync` serves, by their paths, and the metrics within that have their own `sync`."""
    nodes = {"": root}
    others: list[Any] = []
    if overrides(root, "sync") and not root._tree_answers_for_held:
        return nodes, others  # It sees to what it holds.

    def visit(holder: nn.Module, above: str) -> None:
        for path, held in held_by(holder).items():
            if isinstance(held, Node) and not overrides(held, "sync"):
                nodes[above + path] = held
            elif hasattr(held, "sync"):
                others.append(held)
                continue
            visit(held, f"{above}{path}.")

    visit(root, "")
    return nodes, list(dict.fromkeys(others))


def is_synced(metric: Any) -> bool:
    """Whether it, or a metric within it, shows the state of all ranks. torchmetrics' do not without other ranks."""
    ours = any(state_of(module).shows_synced_state for module in metric.modules() if has_metric_state(module))
    return ours or any(
        torchmetrics_compat.is_synced(module)
        for module in metric.modules()
        if torchmetrics_compat.is_metric_class(type(module))
    )


def keep_synced_state(metric: nn.Module) -> None:
    """Lets each metric in the tree take the state that it shows for its own, and never sync again."""
    for module in metric.modules():
        if has_metric_state(module):
            state_of(module).keep_synced_state()
        elif torchmetrics_compat.is_metric_class(type(module)):
            torchmetrics_compat.keep_synced_state(module)


# Options, bad rows and size


def set_option(root: nn.Module, name: str, value: Any) -> None:
    for module in root.modules():
        if has_metric_state(module):
            state_of(module).set_option(name, value)
        elif torchmetrics_compat.is_metric_class(type(module)):
            torchmetrics_compat.set_option(module, name, value)


def _held_with(root: nn.Module, attribute: str) -> list[Any]:
    return [held for held in held_by(root).values() if hasattr(held, attribute)]


def held_attribute(root: nn.Module, name: str) -> Any:
    """What a node says for those that it holds: the most rows that any skipped, and else the first one's value."""
    if not (values := [getattr(held, name) for held in _held_with(root, name)]):
        raise AttributeError(f"{type(root).__name__} holds no metric with {name!r}.")
    return max(values) if name == "skipped_rows" else values[0]


def set_on_held(root: nn.Module, name: str, value: Any) -> bool:
    """Sets an option, or `validate_args`, throughout the tree. False for any other attribute."""
    if name in OPTION_NAMES and "_modules" in vars(root):
        set_option(root, name, value)
        return True
    holders = _held_with(root, name) if name == "validate_args" and "_modules" in vars(root) else []
    for held in holders:
        held.validate_args = value
    return bool(holders)


def state_bytes(metric: nn.Module) -> int:
    """An estimate for an empty copy of the tree. Members that share a state count it once."""
    modules = list(metric.modules())
    stores = {state_of(module).store for module in modules if has_metric_state(module)}
    theirs = sum(
        torchmetrics_compat.state_bytes(module)
        for module in modules
        if torchmetrics_compat.is_metric_class(type(module))
    )
    return theirs + sum(store.nbytes for store in stores)


def require_room_for_copies(owner: str, metric: nn.Module, count: int) -> None:
    """Before they are made."""
    if count > _MOST_COPIES:
        raise ValueError(f"{owner}: it would need {count:,} copies of its metric, and the limit is {_MOST_COPIES:,}.")
    require_room(owner, f"{count:,} copies of its metric", count * state_bytes(metric))


def require_room(owner: str, what: str, nbytes: int, advice: str = "") -> None:
    if nbytes > MOST_STATE_BYTES:
        raise ValueError(f"{owner}: {what} would take {nbytes / 2**30:,.1f} GiB, and the limit is 8 GiB.{advice}")
