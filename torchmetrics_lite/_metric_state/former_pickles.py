"""Opens the pickles of earlier releases, which name private modules and hold the fields of private classes.

This release's pickles name only public classes and `store.unpickled_store`.
"""

import functools
import importlib
import importlib.abc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .metric_state import OPTION_NAMES, PICKLED_AS
from .store import Store, unpickled_store

_PACKAGE = __name__.partition(".")[0]
_FAMILIES = "accuracy agreement areas curves decisions fairness losses operating_points overlap ranking rates tables"

# Where the names of each former module are now.
_MODULES = {
    **{f"{kind}._{family}": kind for kind in ("classification", "functional") for family in _FAMILIES.split()},
    "collection": "collections",
    "_state": "_metric_state.former_pickles",
    "_formulas.groups": "_presentation.groups",
    "_formulas.report": "_presentation.report",
    "_evaluation": "wrappers",
    "_evaluation.by_group": "wrappers.by_group",
    "_evaluation.resampled": "wrappers.resampled",
    "_evaluation.partitions": "wrappers._partitioned",
    "_evaluation.summary": "_comparison.summary",
}
_RENAMED = {"Store": "FormerStore", "Slot": "FormerSlot", "Parting": "Partition", "BuiltInParts": "StackedParts"}


class _FormerModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Is asked once the usual finders have failed."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package, _, within = name.partition(".")
        return ModuleSpec(name, self, is_package=True) if package == _PACKAGE and within in _MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        successor = importlib.import_module(f"{_PACKAGE}.{_MODULES[module.__name__.partition('.')[2]]}")
        renamed = {old: vars(successor)[new] for old, new in _RENAMED.items() if new in vars(successor)}
        vars(module).update({name: x for name, x in vars(successor).items() if not name.startswith("_")} | renamed)


sys.meta_path.append(_FormerModules())


class FormerSlot:
    default: Any
    reduction: Any
    zeros: bool


class FormerStore:
    """Unpickling fills it with the fields that a store had."""

    @functools.cached_property
    def store(self) -> Store:
        """One for all metrics that shared it."""
        fields = vars(self)
        values = fields["values"]
        # The metric declares its own states anew. Those that could pass for a user's may as well.
        added = {name: x for name, x in fields["slots"].items() if not x.zeros and name != "_worst"}
        return unpickled_store(
            {name: fields[name] for name in ("values", "updates", "device", "sharers")}
            | {
                "version": 2,
                "touched": fields["touched"] or fields["captured"],
                "interrupted": fields.get("open_changes", 0) > 0,
                "further_axes": fields.get("further_axes", False),
                "added": {name: (slot.default, slot.reduction) for name, slot in added.items()},
                "owned": [name for name, tensor in fields["owned"].items() if tensor is values.get(name)],
            }
        )


def _with_fields_apart(attributes: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held the fields of the `MetricState` among a metric's attributes, with three empty caches."""
    attributes = dict(attributes)
    fields = {name: attributes.pop(f"_{name}") for name in ("store", "local", "in_forward", "persistent")}
    fields |= {name: attributes.pop(name) for name in OPTION_NAMES}
    for cache in ("_synced", "_computed", "_forward_cache"):
        del attributes[cache]
    return attributes | {PICKLED_AS: fields}


def upgraded(attributes: dict[str, Any]) -> dict[str, Any]:
    """A pickled metric's attributes, as this release would have pickled them."""
    if PICKLED_AS not in attributes:
        attributes = _with_fields_apart(attributes)
    if (
        isinstance(attributes[PICKLED_AS]["store"], FormerStore)
        and type(attributes.get("parting")).__name__ == "Partition"
    ):
        attributes = {"partition" if name == "parting" else name: value for name, value in attributes.items()}
    fields = {
        name: kept.store if isinstance(kept, FormerStore) else kept for name, kept in attributes[PICKLED_AS].items()
    }
    return attributes | {PICKLED_AS: fields}
