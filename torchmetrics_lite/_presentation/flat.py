"""Any result as plain numbers by name, for a logger."""

from collections.abc import Iterator, Mapping
from typing import Any

from torch import Tensor

from .._formulas.comparison import Comparison
from .._formulas.report import Report
from .groups import Groups


def key_of(*names: object) -> str:
    return "/".join(str(name) for name in names if name != "")


def flat_numbers(name: str, result: Any) -> Iterator[tuple[str, float]]:
    """Curves, matrices and whatever else has no few numbers give nothing."""
    if isinstance(result, Tensor) and result.ndim == 1:
        yield from ((key_of(name, index), float(value)) for index, value in enumerate(result.tolist()))
    elif isinstance(result, int | float) or (isinstance(result, Tensor) and result.ndim == 0):
        yield name, float(result.detach() if isinstance(result, Tensor) else result)
    elif isinstance(result, Groups):
        for group, value in [("", result.overall), *result.items()]:
            yield from ((key_of(key, group), number) for key, number in flat_numbers(name, value))
    elif isinstance(result, Report | Mapping):
        for key, value in (result.flat() if isinstance(result, Report) else result).items():
            yield from flat_numbers(key_of(name, key), value)
    elif isinstance(result, Comparison):
        for key, test in {"accuracy": result.accuracy, "auroc": result.auroc}.items():
            if test is not None:
                yield from flat_numbers(key_of(name, key), {"difference": test.difference, "p_value": test.p_value})
    elif type(result) is tuple and len(result) == 2:  # an operating point
        yield from flat_numbers(name, result[0])
        yield from flat_numbers(key_of(name, "threshold"), result[1])


def without_clashes(owner: str, numbers: list[tuple[str, float]]) -> dict[str, float]:
    flat = dict(numbers)
    if len(flat) < len(numbers):
        names = [name for name, _ in numbers]
        twice = next(name for name in flat if names.count(name) > 1)
        raise ValueError(f"{owner}: two values would both be named {twice!r}. Rename a member, a class or a group.")
    return flat
