"""Warning once for all ranks."""

import os
import warnings
from typing import Any

from .._metric_state import ranks

__all__ = ["rank_zero_warn"]


def rank_zero_warn(
    message: str | Warning, category: type[Warning] | None = None, stacklevel: int = 1, **kwargs: Any
) -> None:
    """`warnings.warn` on rank 0, and nothing on the others. Before there is a process group, `LOCAL_RANK` decides.

    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always")
    ...     rank_zero_warn("Few positives.")
    >>> print(caught[0].message)
    Few positives.
    """
    rank = ranks.own_rank() if ranks.initialized() else int(os.environ.get("LOCAL_RANK", "0"))
    if rank == 0:
        warnings.warn(message, category, stacklevel=stacklevel + 1, **kwargs)
