"""The one contract of all kernels, and the one cache of their plans.

A family's *reference* is a function of its options and its operands, in torch. A tuned backend is the module `cpu`
(Numba) or `cuda` (Triton) in the family's folder. Its `plan(options, *operands)` returns a
*launch*: a function that does what the reference does, for any operands of this layout. `plan` returns None to leave a
layout to the reference, and a launch raises `LeftToTorchError` to leave one call to it.

Kernels raise no errors about a batch: they tally its bad rows.
"""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from torch import Tensor
from torch.compiler import is_dynamo_compiling

from . import backends
from .addresses import LeftToTorchError
from .batch import Batch, Staged, State
from .options import Options

_MODULES = {"numba": "cpu", "triton": "cuda"}
_MOST_PLANS = 512  # for one set of options
_UNPLANNED: Any = object()


class AddressLaunch(ABC):
    """A launch that takes no more from a batch's tensors than where they start.

    So it may be given a tensor in place of the view of it that was planned for.
    """

    @abstractmethod
    def __call__(self, options: Any, batch: Batch, state: State) -> Staged: ...


OwnOptions = TypeVar("OwnOptions", bound=Options)
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Family(Generic[OwnOptions, Result]):
    package: str  # its folder
    reference: Callable[..., Result]
    layout: Callable[..., Hashable]  # of the operands: all that a plan depends on. With None, no plan is kept.
    tuned_for: tuple[str, ...] = ("numba", "triton")

    def run(self, options: OwnOptions, *operands: Any) -> Result:
        result = self.run_tuned(options, *operands)
        return self.reference(options, *operands) if result is None else result

    def run_tuned(self, options: OwnOptions, *operands: Any) -> Result | None:
        """None if the call is left to torch."""
        if is_dynamo_compiling():
            return None
        key = self._key(operands)
        try:
            if (launch := options.launches.get(key, _UNPLANNED)) is _UNPLANNED:
                return self._plan_and_launch(key, options, operands)
            return None if launch is None else launch(options, *operands)
        except LeftToTorchError:
            return None

    def known_launch(self, options: OwnOptions, *operands: Any) -> Callable[..., Result] | None:
        """The tuned launch that an earlier call has planned for this layout."""
        return options.launches.get(self._key(operands))

    def _key(self, operands: tuple[Any, ...]) -> Hashable:
        layout = self.layout(*operands)
        return None if layout is None else (self, backends.forced.get(), layout)

    def _plan_and_launch(self, key: Hashable, options: OwnOptions, operands: tuple[Any, ...]) -> Result | None:
        first = operands[0].preds if isinstance(operands[0], Batch) else operands[0]
        if type(first) is not Tensor or (backend := backends.backend_for(first)) not in self.tuned_for:
            return None
        try:
            launch = importlib.import_module(f"{self.package}.{_MODULES[backend]}").plan(options, *operands)
            if key is not None:
                if len(options.launches) >= _MOST_PLANS:
                    options.launches.clear()
                options.launches[key] = launch
            return None if launch is None else launch(options, *operands)
        except LeftToTorchError:
            raise
        except Exception as error:
            options.launches.pop(key, None)
            backends.fall_back(backend, error)
            return None


def on_copies(family: Family[OwnOptions, Staged], readable: Callable[[Tensor], Tensor]) -> Callable[..., Staged]:
    """The launch for a batch that a backend can read only once `readable` has copied its tensors."""

    def launch(options: OwnOptions, batch: Batch, state: State) -> Staged:
        copies = Batch._make(None if x is None else readable(x) for x in batch)
        if (staged := family.run_tuned(options, copies, state)) is None:
            raise LeftToTorchError
        return staged

    return launch
