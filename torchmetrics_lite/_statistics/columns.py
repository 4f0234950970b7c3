"""Lists, arrays, and the columns and frames of pandas, Polars and Arrow, which Narwhals reads."""

import hashlib
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
from torch import Tensor

from .._common.errors import InvalidInputError

_NO_COLUMNS = Tensor, np.ndarray, list, tuple, int, float, str, dict, np.generic, type(None)


def _read(data: Any) -> Any:
    """As a frame or a series of Narwhals, or None if it is neither."""
    if isinstance(data, _NO_COLUMNS):
        return None
    import narwhals

    try:
        read = narwhals.from_native(data, pass_through=True, allow_series=True, eager_only=True)
    except narwhals.exceptions.DuplicateError as error:
        raise InvalidInputError(f"The columns of a frame must have distinct names. {error}") from None
    return read if isinstance(read, narwhals.DataFrame | narwhals.Series) else None


def frame_of(data: Any) -> Any:
    """As a frame of Narwhals, or None if it is no frame."""
    read = _read(data)
    return read if read is not None and len(read.shape) == 2 else None


def column_name(data: Any) -> str | None:
    """Of a series, or of a frame's only column."""
    if (read := _read(data)) is None:
        return None
    names = read.columns if len(read.shape) == 2 else [read.name]
    return names[0] if len(names) == 1 and isinstance(names[0], str) and names[0] else None


def with_column(role: str, data: Any) -> str:
    """How a message names an argument."""
    name = column_name(data)
    return role if name in (None, role) else f"{role} (column {name!r})"


def array_of(data: Any) -> np.ndarray:
    """Text and other objects stay as they are. A list that is not regular raises a ValueError."""
    if (read := _read(data)) is not None:
        array: np.ndarray = read.to_numpy()
    elif isinstance(data, Tensor):
        array = (data.double() if data.is_floating_point() else data).numpy(force=True)
    else:
        array = np.asarray(data.toarray() if hasattr(data, "toarray") else data)
    if array.dtype.kind in "US" and isinstance(data, list | tuple):  # NumPy would make text of any numbers among it.
        return np.array(data, object)
    return array.astype("datetime64[us]").astype(object) if array.dtype.kind == "M" else array


def holds_numbers(array: np.ndarray) -> bool:
    return array.dtype.kind in "biuf"


def length_of(data: Any) -> int | None:
    """None for what has no axis, such as one weight for a whole batch."""
    if isinstance(data, (Tensor, np.ndarray)):
        return len(data) if data.ndim else None
    if isinstance(data, (list, tuple)):
        return len(data)
    if hasattr(data, "toarray"):
        return int(data.shape[0])
    return len(data) if isinstance(data, Sized) and not isinstance(data, (str, bytes, Mapping, set)) else None


def rows_at(data: Any, rows: Tensor) -> Any:
    """These places on the first axis, in the kind of container that `data` is."""
    if isinstance(data, Tensor):
        return data.index_select(0, rows.to(data.device))
    if (read := _read(data)) is not None:
        return read[rows.numpy()].to_native()
    if hasattr(data, "__array__") or hasattr(data, "toarray"):
        return (data if isinstance(data, np.ndarray) else array_of(data))[rows.numpy()]
    return [data[row] for row in rows.tolist()]


def hashed(text: str) -> int:
    """64 bits. Saved states rely on them."""
    return int.from_bytes(hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest(), "little")
