"""The memory of a tensor as an array. `Tensor.numpy` knows no bfloat16, and forbids resizing the storage for good."""

import ctypes
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..addresses import address_of, span, table_address

# A bfloat16 is read as its bits, which are the high half of a float32.
BFLOAT16_BITS = np.dtype(np.uint16)
_NAMES = ("float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8")
DTYPES = {getattr(torch, name): np.dtype(name) for name in _NAMES}
DTYPES |= {torch.bool: np.dtype(np.uint8), torch.bfloat16: BFLOAT16_BITS}


def widen(array: np.ndarray) -> np.ndarray:
    """16-bit floats as float32."""
    if array.itemsize != 2 or array.dtype.kind == "i":
        return array
    if array.dtype == BFLOAT16_BITS:
        return (array.astype(np.uint32) << 16).view(np.float32)
    return torch.from_numpy(array).float().numpy()  # NumPy converts one number at a time.


class View:
    """Reads any tensor of one layout, with its class axis last. The array is valid while that tensor lives."""

    def __init__(self, like: Tensor, has_class_axis: bool) -> None:
        like = like.movedim(1, -1) if has_class_axis else like
        self._span, self._shape, self._dtype = span(like), tuple(like.shape), DTYPES[like.dtype]
        self._strides = tuple(step * like.itemsize for step in like.stride())
        self._is_bool = like.dtype is torch.bool
        self._memory: Any = ctypes.c_char * self._span

    def __call__(self, tensor: Tensor) -> np.ndarray:
        memory = self._memory.from_address(address_of(tensor, self._span))
        array: np.ndarray = np.ndarray(self._shape, self._dtype, memory, 0, self._strides)
        return array.astype(bool).view(np.uint8) if self._is_bool else array  # Any byte but 0 is true.


def cells_of(table: Tensor, count: int, dtype: torch.dtype) -> np.ndarray:
    """The first cells of a state, to be written to."""
    memory: Any = (ctypes.c_int64 * count).from_address(table_address(table, count, dtype))
    return np.frombuffer(memory, DTYPES[dtype])
