"""What `help` and `repr` show. Arguments that many metrics share are explained here, and join the docstrings at import.

A docstring in the source has the metric's shapes, its result and its own arguments. Those take precedence.
"""

import functools
import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar, get_args

import numpy as np
from torch import Tensor

Inputs = ParamSpec("Inputs")
Returned = TypeVar("Returned")

_ENTRY = re.compile(r"^    \*{0,2}(\w+): .*(?:\n        .*)*", re.MULTILINE)
_MOST_ITEMS = 6  # of a list in a repr


def _entries(section: str) -> dict[str, str]:
    """The lines of an `Args:` section, by argument."""
    return {entry[1]: entry[0] for entry in _ENTRY.finditer(section)}


SHARED_ARGUMENTS = _entries("""
    task: "binary", "multiclass" (one class for each row) or "multilabel" (any number of labels for each row).
    num_classes: C, the number of classes of a multiclass task. `class_names` also give it.
    num_labels: L, the number of labels of a multilabel task. `class_names` also give it.
    threshold: A score above this probability is positive. A multilabel metric also takes one for each label.
    raw_threshold: In place of `threshold`: a cut in the scores' own units, such as a logit.
    thresholds: None keeps every score, and is exact. A number of even steps, a list of probabilities, or "auto"
        (nearly exact) keeps a histogram of fixed size.
    top_k: A multiclass row is right if its target is among its k highest scores.
    average: "macro" is the mean over classes or labels, "weighted" weights it by their support, "micro" pools their
        rows, and None gives one value for each.
    classes: The indices or names of the classes to score, as scikit-learn's `labels`. Every row still counts, so
        this is the way to leave out a background. With `average=None`, only they get a value.
    class_names: A name for each class or label, and for a binary task two, the positive last. Labels may then be
        text, a DataFrame's columns are put in this order, and logs, tables and pictures use the names. If the names are
        numbers, labels are names too, and not positions.
    tags: Each label's tag, such as "O" and "B-PER", in a list or as a model's `id2label`. A target in brackets, such as
        "<PAD>", is skipped. The classes are the types of entity, in alphabetical order.
    strict: False lets a stray I- start an entity, as CoNLL's script does. True counts only well-formed entities.
    scheme: For `strict=True`: "IO", "IOB1", "IOB2", "IOE1", "IOE2", "IOBES", "BMES" or "BILOU". By default the tags
        decide.
    multi_class: "ovr" scores each class against the rest. "ovo" is Hand and Till's mean over pairs of classes, and
        needs `thresholds=None`.
    multidim_average: "global" pools all axes. "samplewise" scores each sample over its further axes, such as an
        image over its pixels, and so the result gains a first axis of N. For a ratio, "mean" averages each class
        over the samples in which it is not 0 / 0.
    ignore_index: Rows with this target are left out.
    zero_division: The value of 0 / 0: 0 (the default), 1, or NaN, which averages leave out.
    normalization: "sigmoid" (the default) reads binary logits as probabilities. None keeps the scores raw, so that
        thresholds are in their units.
    from_logits: True if float scores are logits, False if they are probabilities. With None (the default) they are
        logits if any score so far lies outside 0 to 1.
    nan_strategy: With "warn" (the default) a few rows with a NaN score are left out, and many make the result NaN.
        "ignore" leaves out any number, and "error" refuses them.
    validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
    sample_weight: (N,), or the shape of `target`: finite weights of 0 or more. Hinge loss, label ranking,
        comparisons, worst mistakes and Spearman's correlation take none.
    mask: Boolean, (N,) or the shape of `target`. A row that is False counts for nothing, whatever it holds.
    sync_on_compute: Whether `compute` covers all ranks (the default), or this one alone.
    dist_sync_on_step: Whether `forward` also covers all ranks, at the cost of a sync in each step. False by default.
    process_group: The ranks to sync with. None means all.
    dist_sync_fn: Replaces the all-gather: a function of a tensor and `group` that returns every rank's tensor.
    distributed_available_fn: Replaces the test of whether there are ranks to sync with.
    compute_on_cpu: Whether a state that grows is kept in host memory. False by default.
    compute_with_cache: Whether a result is kept until the state changes. True by default.
""")


# Docstrings


def constructor_of(public: Any) -> Any:
    """The function whose signature a public class or function has."""
    if not isinstance(public, type):
        return public
    return public.__new__ if "__new__" in vars(public) else public.__init__  # type: ignore[misc]


def _argument_names(function: Callable[..., Any]) -> list[str]:
    """Those of the signature, and those that its `**kwargs` stands for. Annotations are the quickest to read."""
    annotations = getattr(function, "__annotations__", {})
    names = [name for name in annotations if name not in ("kwargs", "return")]
    for options in get_args(annotations.get("kwargs")):
        names += [name for name in SHARED_ARGUMENTS if name in options.__optional_keys__ and name not in names]
    if "threshold" not in names and "raw_threshold" in names:  # Multiclass metrics share the others' annotation.
        names.remove("raw_threshold")
    if {"thresholds", "from_logits"} <= set(names) and not {"normalization", "num_classes", "num_labels"} & set(names):
        names.insert(names.index("from_logits"), "normalization")
    return names


@functools.cache  # Classes share constructors.
def _parts(docstring: str) -> tuple[str, dict[str, str], str]:
    """The prose, the entries under `Args:`, and the example."""
    text, prompt, example = inspect.cleandoc(docstring).partition(">>>")
    prose, _, section = text.partition("\nArgs:\n")
    return prose.rstrip(), _entries(section), prompt + example


def explain_arguments(publics: Iterable[Any]) -> None:
    """Completes the `Args:` of these classes and functions, which stand between the prose and the example."""
    for public in publics:
        if not public.__doc__:  # as under `python -OO`
            continue
        constructor = constructor_of(public)
        prose, own, example = _parts(public.__doc__)
        texts = SHARED_ARGUMENTS | _parts(constructor.__doc__ or "")[1] | own
        if lines := [texts[name] for name in _argument_names(constructor) if name in texts]:
            public.__doc__ = "\n".join([prose, "", "Args:", *lines, "", example])


def signature_of(update: Callable[Inputs, None]) -> Callable[[Callable[..., Returned]], Callable[Inputs, Returned]]:
    """Shows `forward` with the parameters of `update`. It still takes any, for a subclass whose `update` has others."""

    def decorate(forward: Callable[..., Returned]) -> Callable[Inputs, Returned]:
        shown = inspect.signature(update).replace(return_annotation=forward.__annotations__["return"])
        forward.__signature__ = shown  # type: ignore[attr-defined]
        return forward

    return decorate


# Reprs


def defaults_of(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters if parameter.default is not parameter.empty}


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, Tensor | np.ndarray | np.generic) else value


def _brief(value: Any) -> str:
    if isinstance(value, float):
        return repr(float(f"{value:.6g}"))  # A float32 0.1 would have 17 digits.
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        if len(value) > _MOST_ITEMS:
            return f"[{_brief(_plain(value[0]))}, ..., {_brief(_plain(value[-1]))}] ({len(value)} in all)"
        return f"[{', '.join(_brief(_plain(item)) for item in value)}]"
    return value.__name__ if inspect.isroutine(value) else repr(value)


def changed_settings(settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> str:
    """`name=value` for each setting that has no default, or differs from it. Long lists are shortened."""
    shown = []
    for name, given in settings.items():
        value = _plain(given)
        if name not in defaults or (tuple(value) if isinstance(value, list) else value) != defaults[name]:
            shown.append(f"{name}={_brief(value)}")
    return ", ".join(shown)


def joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))
