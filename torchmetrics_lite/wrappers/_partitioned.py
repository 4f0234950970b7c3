"""What `ByGroup` and `Resampled` have in common: a metric or a collection, with its state in parts."""

import copy
from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._common.devices import transfer
from .._common.errors import InvalidInputError, warn
from .._interop import peer
from .._partitions.states import Parting, Partition, in_parts_of
from .._presentation.flat import key_of
from .._presentation.groups import Groups
from .._statistics.inputs import as_tensor, device_of, is_usual
from ..collections import MetricCollection, flat_entries
from ..metric import Metric, Result, flat_name_of, flat_numbers_of
from . import ClasswiseWrapper
from ._presenting import presented


def emptied_copy(owner: str, metric: Any) -> Any:
    if peer.is_collection(metric) and not isinstance(metric, MetricCollection):
        metric = MetricCollection([copy.deepcopy(metric)])
    if not isinstance(metric, Metric | MetricCollection):
        raise ValueError(f"{owner}: metric must be a Metric or a MetricCollection, but is {metric!r}.")
    if any(member.update_called for member in members_of(metric)):
        warn(f"{owner} works on an empty copy of its metric, so the batches that this has seen are not counted.")
    twin = copy.deepcopy(metric)
    twin.reset()
    return twin


def members_of(template: Any) -> list[Any]:
    return list(template.values()) if isinstance(template, MetricCollection) else [template]


def _taker(member: Any) -> Any:
    return member.metric if type(member) is ClasswiseWrapper else member


class Parted(Metric[Result]):
    def __init__(self, template: Any, parting: Parting) -> None:
        """`template` is an empty metric or collection that nobody else holds. It names results, and never counts."""
        super().__init__()
        owner, members = type(self).__name__, members_of(template)
        if not members or any(isinstance(member, Parted) for member in members):
            raise ValueError(f"{owner} needs a plain metric, or a collection of them. Resampled also takes a ByGroup.")
        vars(self)["template"], self.parting = template, parting  # The template is no submodule, as it has no state.
        names = template.keys(keep_base=True) if isinstance(template, MetricCollection) else ["metric"]
        in_parts = [in_parts_of(owner, _taker(member), parting) for member in members]
        self.parts = MetricCollection(OrderedDict(zip(names, in_parts)))
        self.higher_is_better = getattr(template, "higher_is_better", None)

    @abstractmethod
    def _result_of(self, partitions: Sequence[Partition], final: bool) -> Result:
        """`final` is for `compute`, which may warn."""

    def _step(self, by_member: Mapping[str, Partition]) -> Result:
        self._forward_cache = result = self._result_of(list(by_member.values()), final=False)
        return result

    def compute(self) -> Result:
        """The result over all batches since the last reset, and over all ranks."""
        return self._result_of(partitions_of(self), final=True)

    def _flat_name(self, result: Any) -> str:
        return flat_name_of(template_of(self), result.overall if isinstance(result, Groups) else result)

    def _flat_numbers(self, name: str, result: Any) -> Iterator[tuple[str, float]]:
        """Named as the wrapped metric names them, and then by group."""
        by_group = [("", result.overall), *result.items()] if isinstance(result, Groups) else [("", result)]
        for group, value in by_group:
            for key, number in flat_numbers_of(template_of(self), name, value):
                yield key_of(key, group), number

    def reset(self) -> None:
        """Forgets every batch."""
        super().reset()
        self.parts.reset()

    def merge_state(self, incoming_state: Any) -> None:
        """Adds the state of another such wrapper, of the same metric and with the same arguments."""
        if not isinstance(incoming_state, Parted) or incoming_state.parting != self.parting:
            raise ValueError(f"{type(self).__name__}: can only merge another with the same groups, buckets and seed.")
        self.parts.merge_state(incoming_state.parts)

    @property
    def update_called(self) -> bool:
        """Whether there was an update since the last reset."""
        return self.parts.values()[0].update_called

    @property
    def update_count(self) -> int:
        """The updates since the last reset."""
        return self.parts.values()[0].update_count

    @property
    def device(self) -> torch.device:
        """Where the state is."""
        return self.parts.values()[0].device


def partitions_of(metric: Parted[Any]) -> list[Partition]:
    """One for each member, over all ranks."""
    return list(metric.parts.compute().values())


def template_of(metric: Parted[Any]) -> Any:
    return vars(metric)["template"]


def entries(metric: Parted[Any], values: Sequence[Any]) -> list[tuple[str | None, int, Any]]:
    """The members' values as the wrapped metric names them: the key, None for a lone value, and the member's index."""
    template = template_of(metric)
    shown = [
        value if _taker(member) is member else presented(member, value)
        for member, value in zip(members_of(template), values)
    ]
    if isinstance(template, MetricCollection):
        return list(flat_entries(template, shown))
    return [(key, 0, value) for key, value in shown[0].items()] if type(shown[0]) is dict else [(None, 0, shown[0])]


def assembled(found: Sequence[tuple[str | None, int, Any]]) -> Any:
    """A lone value, or a dict."""
    return found[0][2] if found and found[0][0] is None else {key: value for key, _, value in found}


def directions(metric: Parted[Any]) -> list[bool | None]:
    """Each member's `higher_is_better`."""
    return [member.higher_is_better for member in members_of(template_of(metric))]


def hand_on(
    call: Callable[..., Any], args: Sequence[Any], parts: Tensor, kwargs: Mapping[str, Any], remark: str
) -> Any:
    """Gives the members a batch with each sample's part. `remark` is added to a refusal."""
    try:
        return call(*args, groups=parts, **kwargs)
    except InvalidInputError as error:
        if not remark:
            raise
        raise InvalidInputError(f"{error}{remark}") from None


def batch_device(metric: Metric, args: Sequence[Any], kwargs: Mapping[str, Any]) -> torch.device:
    if args and isinstance(args[0], Tensor):
        return args[0].device
    return device_of(metric.device, *args, *kwargs.values())


def one_per_sample(owner: str, role: str, data: Any, device: torch.device) -> Tensor:
    """Groups or clusters often stay on the CPU while the batch moves, so they are taken from any device."""
    if is_usual(data) and data.ndim == 1 and data.device == device and not data.requires_grad:
        return data  # type: ignore[no-any-return]
    tensor = as_tensor(owner, role, data, device_of(torch.device("cpu"), data)).detach()
    if tensor.ndim > 1 and tensor.shape[1:] != (1,):
        raise InvalidInputError(f"{owner}: {role} must hold one value per sample, but has shape {tuple(tensor.shape)}.")
    return transfer(tensor if tensor.ndim == 1 else tensor.reshape(-1), device)


def as_text(data: Any) -> list[Any] | None:
    """The items of a list or an array that holds text, or else None."""
    if isinstance(data, Tensor):
        return None
    items = np.asarray(data, dtype=object).reshape(-1).tolist()
    return items if any(isinstance(item, str) for item in items) else None
