"""Opens a user's own metric that was pickled while its class was still built on torchmetrics."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .._common.devices import CPU
from .._metric_state.metric_state import OPTION_NAMES, PICKLED_AS, state_of
from . import torchmetrics_compat, torchmetrics_states
from .subclassing import built_in_base

# What its base class keeps beside the states and the options, in releases 0.11 to 1.9.
_BOOKKEEPING = frozenset(
    {
        *("_defaults", "_reductions", "_persistent", "_update_count", "_update_called", "_device", "_dtype"),
        *("_cache", "_computed", "_forward_cache", "_is_synced", "_to_sync", "_should_unsync"),
        *("_enable_grad", "_dtype_convert", "_TORCH_GREATER_EQUAL_2_1"),
    }
)


def is_theirs(pickled: Mapping[str, Any]) -> bool:
    """Whether these pickled attributes are of one of its metrics, collections or trackers.

    A subclass of ours may have set those names too.
    """
    has_their_marks = not pickled.keys().isdisjoint({"_to_sync", "_groups_checked", "_increment_called"})
    return has_their_marks and pickled.keys().isdisjoint({PICKLED_AS, "_in_forward", "_cached_plan"})


def refuse(container: Any, pickled: Mapping[str, Any]) -> None:
    """Its wrappers and collections hold their members in another way than ours."""
    if is_theirs(pickled):
        raise TypeError(
            f"{type(container).__name__} was pickled as a subclass of a wrapper or collection of torchmetrics, and "
            "opens only as that. Keep that class on torchmetrics: it takes our metrics too."
        )


def _options(pickled: Mapping[str, Any]) -> dict[str, Any]:
    """Without its default functions, for which we have our own."""
    given = {name: pickled[name] for name in OPTION_NAMES & pickled.keys()}
    return {
        name: x
        for name, x in given.items()
        if not getattr(x, "__module__", "").startswith(f"{torchmetrics_compat.PACKAGE}.")
    }


def _arguments(constructor: Any, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """It keeps each argument under its name. Keyword-only ones are ours alone, but for `zero_division`."""
    parameters = inspect.signature(constructor).parameters.values()
    names = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD or p.name == "zero_division"]
    return {name: attributes[name] for name in names if name in attributes}


def rebuild(metric: Any, pickled: Mapping[str, Any]) -> dict[str, Any]:
    """Makes an empty metric with these attributes. Returns its states, as torchmetrics puts them in a state dict."""
    base: Any = built_in_base(type(metric))
    arguments = _arguments(base.__init__, {**pickled, **pickled["_buffers"]})
    base.__init__(metric, **arguments, **_options(pickled))
    metric.set_dtype(pickled.get("_dtype", torch.float32))

    state, defaults = state_of(metric), pickled["_defaults"]
    states = pickled["_cache"] if pickled["_is_synced"] else {name: pickled[name] for name in defaults}
    metric.to(next((value.device for value in states.values() if isinstance(value, Tensor)), CPU))
    metric.persistent(any(pickled["_persistent"].values()))
    for name, default in defaults.items():
        if name not in state.store.slots and not torchmetrics_states.is_raw_state(state, name):
            metric.add_state(name, default, pickled["_reductions"][name], pickled["_persistent"][name])

    converted = {*_BOOKKEEPING, *OPTION_NAMES, *defaults, *arguments}
    vars(metric).update({name: value for name, value in pickled.items() if name not in converted})
    for name in arguments:
        pickled["_buffers"].pop(name, None)
    return dict(states)
