"""The base of each family's options."""

import functools
from collections.abc import Callable, Hashable
from typing import Any


class Options:
    """They hold the launches that were planned for them, which so live as long as their constants."""

    @functools.cached_property
    def launches(self) -> dict[Hashable, Callable[..., Any] | None]:
        """Not a field, as torch 2.6 recompiles a step whenever a field changes."""
        return {}

    def forget_plans(self) -> None:
        self.launches.clear()
