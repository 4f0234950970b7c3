"""The one way from a tensor to the address that a kernel is given.

A kernel trusts its addresses, and a tensor's shape is no proof of memory behind it: fake tensors and the wrappers of
`torch.func` have none, a storage can be shrunk under its views, and the memory of a lazy negation lacks the sign.
"""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_MOST_TABLES = 4096
_NO_TABLE = (lambda: None, 0, 0)
_tables: dict[int, tuple[Callable[[], Tensor | None], int, int]] = {}  # by id: the tensor, its address and its length


class LeftToTorchError(RuntimeError):
    """A tuned kernel declines a call, and has changed nothing: a tensor is not the memory at its address, say."""


def span(tensor: Tensor) -> int:
    """The bytes from the start of the first element to the end of the last."""
    if tensor.is_contiguous():
        return tensor.nbytes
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
    if start + nbytes > end or (start % 8 and start % tensor.itemsize):
        raise LeftToTorchError
    return start


def table_address(table: Tensor, cells: int, dtype: torch.dtype = torch.int64) -> int:
    """Where a table starts of which a kernel takes the first `cells` int64, or float64, in a row.

    Kernels meet the same tables again and again, so one is checked once while it stays in place.
    """
    known, address, length = _tables.get(id(table), _NO_TABLE)
    if known() is not table or table.data_ptr() != address:
        if not table.is_contiguous():
            raise LeftToTorchError
        length = table.numel()
        address = address_of(table, 8 * length)
        if len(_tables) >= _MOST_TABLES:
            _tables.clear()
        _tables[id(table)] = weakref.ref(table), address, length
    if length < cells or table.dtype is not dtype:
        raise LeftToTorchError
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
