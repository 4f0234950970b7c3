"""Lists, arrays and the columns of a DataFrame, which may hold text or gaps. pandas is never imported."""

import hashlib
import numbers
from typing import Any

import numpy as np


def is_frame(data: Any) -> bool:
    return hasattr(data, "iloc") and data.ndim == 2


def with_column(role: str, data: Any) -> str:
    """How a message names an argument."""
    name = getattr(data, "name", None)
    return f"{role} (column {name!r})" if isinstance(name, str) and name != role else role


def items_of(data: Any) -> list[Any]:
    """As Python's objects, in one flat list."""
    items: list[Any] = np.asarray(data, dtype=object).reshape(-1).tolist()
    return items


def is_integer(item: Any) -> bool:
    return isinstance(item, numbers.Integral | np.bool_)


def is_missing(item: Any) -> bool:
    return item is None or repr(item) in ("nan", "<NA>", "NaT")


def may_hold_text(data: Any) -> bool:
    """False for what is known by its dtype to hold numbers."""
    return getattr(getattr(data, "dtype", None), "kind", "O") in "OUST" and not hasattr(data, "is_cpu")


def hashed(text: str) -> int:
    """64 bits. Saved states rely on them."""
    return int.from_bytes(hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest(), "little")
