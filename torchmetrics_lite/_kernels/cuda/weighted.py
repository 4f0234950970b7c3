"""Tables of weighted batches. See `reference.weighted`."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from ..spec import KernelSpec


def launcher(
    spec: KernelSpec, operands: tuple[Any, ...], outs: tuple[Tensor, ...], if_known: bool
) -> Callable[[bool], bool] | None:
    """Leaves every batch to torch."""
    return None
