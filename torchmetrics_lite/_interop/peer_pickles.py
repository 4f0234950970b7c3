"""Opens a user's own metric that was pickled while its class was still built on torchmetrics."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .._common.devices import CPU
from .._metric_state.ledger import OPTION_NAMES, ledger_of
from . import peer, peer_states
from .subclassing import built_in_base

# What its base class keeps beside the states and the options, in releases 0.11 to 1.9.
_BOOKKEEPING = frozenset(
    {
        *("_defaults", "_reductions", "_persistent", "_update_count", "_update_called", "_device", "_dtype"),
        *("_cache", "_computed", "_forward_cache", "_is_synced", "_to_sync", "_should_unsync"),
        *("_enable_grad", "_dtype_convert", "_TORCH_GREATER_EQUAL_2_1"),
    }
)


def is_theirs(state: Mapping[str, Any]) -> bool:
    """Whether these pickled attributes are of one of its metrics, collections or trackers.

    A subclass of ours may have set those names too.
    """
    has_their_marks = not state.keys().isdisjoint({"_to_sync", "_groups_checked", "_increment_called"})
    return has_their_marks and state.keys().isdisjoint({"_ledger", "_in_forward", "_cached_plan"})


def refuse(container: Any, state: Mapping[str, Any]) -> None:
    """Its wrappers and collections hold their members in another way than ours."""
    if is_theirs(state):
        raise TypeError(
            f"{type(container).__name__} was pickled as a subclass of a wrapper or collection of torchmetrics, and "
            "opens only as that. Keep that class on torchmetrics: it takes our metrics too."
        )


def _options(state: Mapping[str, Any]) -> dict[str, Any]:
    """Without its default functions, for which we have our own."""
    given = {name: state[name] for name in OPTION_NAMES & state.keys()}
    return {name: x for name, x in given.items() if not getattr(x, "__module__", "").startswith(f"{peer.PACKAGE}.")}


def _arguments(constructor: Any, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """It keeps each argument under its name. Keyword-only ones are ours alone, but for `zero_division`."""
    parameters = inspect.signature(constructor).parameters.values()
    names = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD or p.name == "zero_division"]
    return {name: attributes[name] for name in names if name in attributes}


def rebuild(metric: Any, state: Mapping[str, Any]) -> dict[str, Any]:
    """Makes an empty metric with these attributes. Returns its states, as torchmetrics puts them in a state dict."""
    base: Any = built_in_base(type(metric))
    arguments = _arguments(base.__init__, {**state, **state["_buffers"]})
    base.__init__(metric, **arguments, **_options(state))
    metric.set_dtype(state.get("_dtype", torch.float32))

    ledger, defaults = ledger_of(metric), state["_defaults"]
    states = state["_cache"] if state["_is_synced"] else {name: state[name] for name in defaults}
    metric.to(next((value.device for value in states.values() if isinstance(value, Tensor)), CPU))
    metric.persistent(any(state["_persistent"].values()))
    for name, default in defaults.items():
        if name not in ledger.store.slots and not peer_states.is_raw_state(ledger, name):
            metric.add_state(name, default, state["_reductions"][name], state["_persistent"][name])

    converted = {*_BOOKKEEPING, *OPTION_NAMES, *defaults, *arguments}
    vars(metric).update({name: value for name, value in state.items() if name not in converted})
    for name in arguments:
        state["_buffers"].pop(name, None)
    return dict(states)
