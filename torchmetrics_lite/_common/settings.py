"""The arguments of every built-in metric, checked once, by name."""

import math
import numbers
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .names import Key, is_missing, key_of_name, listed_names
from .tags import SCHEMES, entity_types, problem_with_tags

_NO_INDEX = -100
BELOW_ZERO = -(2.0**-126)  # the threshold that a probability of 0 is above


@dataclass(frozen=True)
class Settings:
    """A metric's arguments as plain values. One that the metric does not take keeps its default here."""

    name: str
    task: str  # of classification, "tokens", or for numbers "values", "errors" or "agreement"
    dtype: torch.dtype = torch.float32
    num_classes: int | None = None
    num_labels: int | None = None
    num_groups: int = 0
    has_listed_clusters: bool = False
    class_names: tuple[str, ...] | None = None
    class_keys: tuple[Key, ...] | None = None  # what labels and columns are matched to the names by
    tags: tuple[str, ...] | None = None
    strict: bool = False
    scheme: str | None = None
    chosen_classes: tuple[int, ...] | None = None  # the argument `classes`
    threshold: tuple[float, ...] = (0.5,)
    raw_threshold: tuple[float, ...] | None = None
    thresholds: int | tuple[float, ...] | str | None = None
    thresholds_dtype: torch.dtype = torch.float32
    top_k: int = 1
    k: int = 1
    ignore_index: int | None = None  # among the indices of the classes
    ignored_label: int | None = None  # the argument, which differs from that only if labels are names
    from_logits: bool | None = None
    normalization: str | None = "sigmoid"
    validate_args: bool = True
    nan_strategy: str | float = "warn"
    average: str | None = None
    multidim_average: str = "global"
    multi_class: str = "ovr"
    zero_division: float = 0.0
    beta: float = 1.0
    normalize: str | None = None
    weights: str | None = None
    max_fpr: float | None = None
    fpr_range: tuple[float, float] = (0.001, 0.1)
    min_precision: float = 0.0
    min_recall: float = 0.0
    min_sensitivity: float = 0.0
    min_specificity: float = 0.0
    min_tpr: float = 0.0
    n_bins: int = 15
    strategy: str = "uniform"
    norm: str = "l1"
    squared: bool = False
    multiclass_mode: str = "crammer-singer"
    criterion: str = "all"
    limits: tuple[float, float] | None = None
    num_outputs: int | None = None  # None if the batches decide
    adjusted: int = 0
    multioutput: str = "uniform_average"
    token_bytes: bytes | None = None  # an int32 for each id

    @property
    def ignores_nan(self) -> bool:
        """Whether any number of NaN rows is left out in silence."""
        return self.nan_strategy not in ("warn", "error")

    @property
    def asks_for_nan(self) -> bool:
        """Then a NaN in a result needs no reason."""
        return (
            math.isnan(self.zero_division) or self.nan_strategy == "disable" or self.nan_strategy != self.nan_strategy
        )

    @property
    def classes(self) -> int | None:
        """Length of the class axis; None if each batch decides."""
        return 1 if self.task == "binary" else self.num_labels or self.num_classes

    @property
    def labels_are_names(self) -> bool:
        return self.task != "multilabel" and _are_numbered(self.class_keys)

    @property
    def samplewise(self) -> bool:
        return self.multidim_average == "samplewise"

    @property
    def scored_classes(self) -> tuple[Any, ...] | None:
        """What a value for each class goes by: their names, or else the chosen indices. None for all, by index."""
        names, chosen = entity_types(self.tags) if self.tags else self.class_names, self.chosen_classes
        return chosen if names is None else names if chosen is None else tuple(names[index] for index in chosen)

    @property
    def ignored_class(self) -> int | None:
        """`ignore_index`, if it names one of the classes."""
        index = None if self.tags else self.ignore_index
        return index if self.task == "multiclass" and index is not None and 0 <= index < (self.classes or 0) else None


def _are_numbered(keys: tuple[Key, ...] | None) -> bool:
    """Whether some names are numbers, and they are not just the positions."""
    return keys is not None and not all(isinstance(key, str) for key in keys) and keys != tuple(range(len(keys)))


# Arguments that some metrics gained after the first release, with their defaults. Older pickles lack them, and users'
# subclasses may have attributes of these names.
LATER_KEYWORDS = {
    "classes": None,
    "multi_class": "ovr",
    "multidim_average": "global",
    "class_names": None,
    "strategy": "uniform",
    "limits": None,
    "scheme": None,
    "validate_args": True,
}


def is_default(value: Any, default: object) -> bool:
    return isinstance(value, str | bool | None) and value == default


Rule = tuple[str, Callable[[Any], Any]]  # what is expected, and a parser that raises on anything else


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def as_builtin_sequence(value: Any) -> Any:
    """A list in place of any other kind of sequence, such as OmegaConf's."""
    return list(value) if isinstance(value, Sequence) and not isinstance(value, list | tuple | str | bytes) else value


def _holds_dates(value: Any) -> bool:
    """NumPy's `tolist` may turn them into integers."""
    return isinstance(value, np.ndarray) and value.dtype.kind == "M"


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") and not _holds_dates(value) else as_builtin_sequence(value)


def _integer(least: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        _require(not isinstance(value, bool) and least <= operator.index(value) < 2**63)
        return operator.index(value)

    return parse


def _number(accept: Callable[[float], bool]) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        _require(isinstance(value, numbers.Real) and not isinstance(value, bool) and accept(float(value)))
        return float(value)

    return parse


def _several(parse: Callable[[Any], float]) -> Callable[[Any], tuple[float, ...]]:
    return lambda value: tuple(parse(_plain(x)) for x in (value if isinstance(value, list | tuple) else [value]))


def _optional(rule: Rule) -> Rule:
    return f"{rule[0]}, or None", lambda value: None if value is None else rule[1](value)


def _one_of(*choices: Any) -> Rule:
    def parse(value: Any) -> Any:
        choice = choices[choices.index(value)]
        return None if choice == "none" else choice

    return "one of " + ", ".join(map(repr, choices)), parse


_SHARE = "a number from 0 to 1", _number(lambda x: 0 <= x <= 1)
_SCORES = _several(_number(lambda x: not math.isnan(x)))
_FLAG = _one_of(True, False)


def _thresholds(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value if value == "auto" else _integer(2)(value)
    _require(value)
    return _SCORES(value)


def _fpr_range(value: Any) -> tuple[float, ...]:
    low, high = _several(_SHARE[1])(value)
    _require(0 < low < high)
    return low, high


def _limits(value: Any) -> tuple[float, ...]:
    low, high = _SCORES(value)
    _require(low < high)
    return low, high


def _token_bytes(value: Any) -> bytes:
    lengths = np.asarray(value.detach().cpu().double() if isinstance(value, torch.Tensor) else value, np.float64)
    _require(lengths.ndim == 1 and lengths.any() and ((lengths >= 0) & (lengths < 2**24) & (lengths % 1 == 0)).all())
    return lengths.astype("<i4").tobytes()


def _nan_strategy_of_values(value: Any) -> Any:
    return float(value) if isinstance(value, int | float) else _one_of("error", "warn", "ignore", "disable")[1](value)


def _scheme(value: Any) -> str | None:
    _require(value is None or (isinstance(value, str) and value.upper() in SCHEMES))
    return None if value is None else str(value).upper()


def _names(value: Any) -> tuple[Any, ...]:
    names = listed_names(value)
    _require(len(set(map(key_of_name, names))) == len(set(map(str, names))) == len(names))
    _require(not any(is_missing(name) for name in names if not isinstance(name, str)))
    return tuple(names)


def _indices_or_names(value: Any) -> tuple[Key, ...]:
    _require(isinstance(value, list | tuple) and value)
    return tuple(map(key_of_name, value))


def _class_indices(name: str, chosen: tuple[Key, ...], class_keys: tuple[Key, ...] | None) -> tuple[int, ...]:
    index_of = {key: index for index, key in enumerate(class_keys or ())}
    indices = []
    for item in chosen:
        is_name = isinstance(item, str) or _are_numbered(class_keys)
        if is_name and item not in index_of:
            raise ValueError(f"{name}: classes holds {item!r}, which is not among class_names.")
        if not is_name and (type(item) is not int or item < 0):
            raise ValueError(f"{name}: classes must be a list of class indices or names, but holds {item!r}.")
        indices.append(index_of[item] if is_name else int(item))
    if len(set(indices)) < len(indices):
        raise ValueError(f"{name}: classes must be distinct classes, but is {list(chosen)!r:.200}.")
    return tuple(indices)


def _index_to_ignore(label: int, class_keys: tuple[Key, ...]) -> int:
    """Where labels are names. One that is none must not pass for an index."""
    if label in class_keys:
        return class_keys.index(label)
    return _NO_INDEX if 0 <= label < len(class_keys) else label


def _with_names(name: str, task: str, found: dict[str, Any]) -> dict[str, Any]:
    """The fields that follow from `class_names` and `tags`."""
    derived: dict[str, Any] = {"ignored_label": found.get("ignore_index")}
    if "tags" in found:
        derived |= {"tags": tuple(str(key_of_name(tag)) for tag in found["tags"]), "num_classes": len(found["tags"])}
    if names := found.get("class_names"):
        keys = tuple(map(key_of_name, names))
        derived |= {"class_names": tuple(map(str, names)), "class_keys": keys}
        derived |= {size: len(names) for size in ("num_classes", "num_labels") if found.get(size, 0) is None}
        if task != "multilabel" and _are_numbered(keys) and found.get("ignore_index") is not None:
            derived["ignore_index"] = _index_to_ignore(found["ignore_index"], keys)
    if found.get("chosen_classes"):
        derived["chosen_classes"] = _class_indices(name, found["chosen_classes"], derived.get("class_keys"))
    return derived


# Arguments whose names mean something else among the settings. Fairness uses `task` in a sense of its own.
_FIELDS = {"task": "criterion", "classes": "chosen_classes"}

_RULES: dict[str, Rule] = {
    "num_classes": _optional(("an integer of 2 or more", _integer(2))),
    "num_labels": _optional(("a positive integer", _integer(1))),
    "num_groups": ("a positive integer", _integer(1)),
    "class_names": _optional(("a list of distinct names, none missing, in the order of the classes", _names)),
    "tags": ("a list of distinct tags in the order of their labels", _names),
    "strict": _FLAG,
    "scheme": (f"one of {', '.join(map(repr, SCHEMES))}, or None", _scheme),
    "chosen_classes": _optional(("a list of one or more distinct class indices or names", _indices_or_names)),
    "threshold": (
        "a probability from 0 to 1 (raw_threshold takes any score)",
        _several(_number(lambda x: BELOW_ZERO <= x <= 1)),
    ),
    "raw_threshold": _optional(("a number", _SCORES)),
    "thresholds": _optional(("'auto', an integer of 2 or more, a list or 1-d tensor of numbers", _thresholds)),
    "top_k": ("a positive integer", lambda value: 1 if value is None else _integer(1)(value)),
    "k": ("a positive integer", _integer(1)),
    "ignore_index": _optional(("an integer", _integer(-(2**63)))),
    "from_logits": _optional(_FLAG),
    "normalization": _one_of("sigmoid", None),
    "validate_args": _FLAG,
    "nan_strategy": _one_of("warn", "error", "ignore"),
    "multidim_average": _one_of("global", "samplewise", "mean"),
    "multi_class": _one_of("ovr", "ovo"),
    "zero_division": ("0, 1 or NaN", _number(lambda x: x in (0, 1) or math.isnan(x))),
    "beta": ("a positive number", _number(lambda x: 0 < x < math.inf)),
    "normalize": _one_of("true", "pred", "all", "none", None),
    "weights": _one_of("linear", "quadratic", "none", None),
    "max_fpr": _optional(("a number above 0, up to 1", _number(lambda x: 0 < x <= 1))),
    "fpr_range": ("two numbers with 0 < low < high <= 1", _fpr_range),
    "n_bins": ("a positive integer", _integer(1)),
    "strategy": _one_of("uniform", "quantile"),
    "norm": _one_of("l1", "l2", "max"),
    "squared": _FLAG,
    "multiclass_mode": _one_of("crammer-singer", "one-vs-all"),
    "criterion": _one_of("demographic_parity", "equal_opportunity", "all"),
    "limits": _optional(("the lowest and the highest value that there can be", _limits)),
    "num_outputs": ("a positive integer", _integer(1)),
    "adjusted": ("an integer of 0 or more", _integer(0)),
    "multioutput": _one_of("raw_values", "uniform_average", "variance_weighted"),
    "token_bytes": ("a whole number of 0 or more for each id of the vocabulary, in their order", _token_bytes),
    **dict.fromkeys(("min_precision", "min_recall", "min_sensitivity", "min_specificity", "min_tpr"), _SHARE),
}
_RULES_OF_VALUES = {"nan_strategy": ("'error', 'warn', 'ignore', 'disable' or a number", _nan_strategy_of_values)}


def parse_settings(name: str, task: str, arguments: Mapping[str, Any], averages: tuple[str | None, ...]) -> Settings:
    """Checks each argument, then those that depend on each other."""
    found, rules = {}, _RULES | {"average": _one_of(*averages)} | (_RULES_OF_VALUES if task == "values" else {})
    for argument, value in arguments.items():
        field = _FIELDS.get(argument, argument)
        expected, parse = rules[field]
        try:
            found[field] = parse(value if field == "token_bytes" else _plain(value))
        except (TypeError, ValueError):
            raise ValueError(f"{name}: {argument} must be {expected}, but is {value!r:.300}.") from None
    if getattr(arguments.get("thresholds"), "dtype", None) in (torch.float64, np.float64):
        found["thresholds_dtype"] = torch.float64
    settings = Settings(name, task, **found | _with_names(name, task, found))
    if conflict := _conflict(settings):
        raise ValueError(f"{name}: {conflict}.")
    return settings


def _conflict(s: Settings) -> str | None:
    if s.task == "multilabel" and s.num_labels is None:
        return "num_labels is needed, or class_names"
    for argument, cuts in (("threshold", s.threshold), ("raw_threshold", s.raw_threshold)):
        if cuts is not None and len(cuts) not in (1, s.num_labels):
            wanted = f"one number or one for each of {s.num_labels} labels" if s.num_labels else "one number"
            return f"{argument} must be {wanted}, but has {len(cuts)}"
    if s.raw_threshold is not None and s.threshold != (0.5,):
        return "pass threshold or raw_threshold, not both"
    if (
        isinstance(s.thresholds, tuple)
        and s.normalization
        and not BELOW_ZERO <= min(s.thresholds) <= max(s.thresholds) <= 1
    ):
        return f"thresholds must be probabilities, but run from {min(s.thresholds)} to {max(s.thresholds)}"
    if s.normalization is None and s.from_logits:
        return "normalization=None keeps the scores raw, so from_logits cannot be True"
    if s.top_k > (s.classes or s.top_k):
        return f"top_k must be at most num_classes={s.classes}, but is {s.top_k}"
    if s.task == "multilabel" and s.k > (s.num_labels or 0):
        return f"k must be at most num_labels={s.num_labels}, but is {s.k}"
    if s.tags is not None and (problem := problem_with_tags(s.tags, s.ignore_index, s.scheme, s.strict)):
        return problem
    if s.class_names is not None and s.classes is None:
        return "class_names needs a fixed number of classes"
    if s.class_names is not None and len(s.class_names) != (classes := 2 if s.task == "binary" else s.classes):
        return f"class_names must hold {classes} names, but holds {len(s.class_names)}"
    if s.average == "samples" and s.task != "multilabel":
        return "average='samples' is for multilabel metrics"
    if s.multi_class == "ovo" and s.thresholds is not None:
        return "multi_class='ovo' needs the scores themselves, so thresholds must be None"
    if s.multi_class == "ovo" and s.average not in ("macro", "weighted"):
        return "multi_class='ovo' is a mean over pairs of classes, so average must be 'macro' or 'weighted'"
    return None if s.chosen_classes is None else _conflict_of_classes(s, s.chosen_classes)


def _conflict_of_classes(s: Settings, chosen: tuple[int, ...]) -> str | None:
    if s.task == "binary":
        return "classes is for multiclass and multilabel metrics"
    if s.classes is None:
        return "classes needs num_classes"
    if max(chosen) >= s.classes:
        return f"classes must lie from 0 to {s.classes - 1}, but holds {max(chosen)}"
    if s.ignored_class in chosen:
        return f"classes holds {s.ignored_class}, whose rows ignore_index leaves out"
    if s.average == "samples":
        return "average='samples' scores each example over all labels. In place of classes, pass only those columns"
    if s.multi_class == "ovo" and len(chosen) < 2:
        return "multi_class='ovo' needs two or more classes"
    return None
