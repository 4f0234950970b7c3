"""The one way from a tensor to the address that a kernel is given.

A kernel trusts its addresses, and a tensor's shape is no proof of memory behind it: fake tensors and the wrappers of
`torch.func` have none, a storage can be shrunk under its views, and the memory of a lazy negation lacks the sign.
"""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


class LeftToTorchError(RuntimeError):
    """A tuned kernel declines a call, and has changed nothing: a tensor is not the memory at its address, say."""


def span(tensor: Tensor) -> int:
    """The bytes from the start of the first element to the end of the last."""
    if tensor.is_contiguous():
        return tensor.numel() * tensor.itemsize
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride()))
    return (last + 1) * tensor.itemsize


def address_of(tensor: Tensor, nbytes: int) -> int:
    """Where a tensor starts whose span is `nbytes`."""
    if type(tensor) is not Tensor or tensor.is_neg():
        raise LeftToTorchError
    try:
        start, storage = tensor.data_ptr(), tensor.untyped_storage()
        end = storage.data_ptr() + storage.nbytes()
    except RuntimeError:
        raise LeftToTorchError from None
    if start + nbytes > end or start % tensor.itemsize:
        raise LeftToTorchError
    return start


def table_address(out: Tensor, cells: int, dtype: torch.dtype = torch.int64) -> int:
    """Where a table starts of which a kernel takes the first `cells` int64, or float64, in a row."""
    if out.dtype is not dtype or out.numel() < cells or not out.is_contiguous():
        raise LeftToTorchError
    return address_of(out, 8 * cells)


class TableAddress:
    """`table_address` for a launch, which mostly meets one table. That is checked once while it stays in place."""

    def __init__(self, cells: int, dtype: torch.dtype = torch.int64) -> None:
        self._cells, self._dtype = cells, dtype
        self._last: tuple[Callable[[], Tensor | None], int] = lambda: None, 0

    def of(self, table: Tensor) -> int:
        last, address = self._last
        if last() is not table or table.data_ptr() != address:
            address = table_address(table, self._cells, self._dtype)
            self._last = weakref.ref(table), address
        return address


def is_plain(data: Any) -> bool:
    """Whether a kernel may read this by its address."""
    if type(data) is not Tensor or data.layout is not torch.strided or data.is_nested:
        return False
    try:
        address_of(data, span(data))
    except LeftToTorchError:
        return False
    return True


def require_plain(*tensors: Tensor | None) -> None:
    if not all(tensor is None or is_plain(tensor) for tensor in tensors):
        raise LeftToTorchError


def was_freed(tensor: Tensor) -> bool:
    """Whether the storage has become too short for the tensor. Not even torch can read such a one safely."""
    try:
        stored = tensor.untyped_storage().nbytes()
    except RuntimeError:  # A wrapper, which never had a storage.
        return False
    return tensor.numel() > 0 and int(tensor.storage_offset()) * tensor.itemsize + span(tensor) > stored
