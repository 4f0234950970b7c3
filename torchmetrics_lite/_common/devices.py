"""What differs between devices: float64, copies that do not wait, and CUDA graph capture."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .nested import map_tensors

CPU = torch.device("cpu")
_WITHOUT_FLOAT64 = {"mps"}


def has_float64(device: torch.device) -> bool:
    return device == CPU or device.type not in _WITHOUT_FLOAT64


def concatenate(pieces: Sequence[Tensor]) -> Tensor:
    """`torch.cat`, on the CPU if some pieces are there, as float64 ones are for a device without float64."""
    if any(piece.is_cpu for piece in pieces):
        pieces = [piece.cpu() for piece in pieces]
    return torch.cat(list(pieces))


def _for_upload(source: Tensor, device: torch.device) -> tuple[Tensor, bool]:
    """What to copy to the device, and whether that need not be waited for.

    CUDA has read unpinned memory by the time the call returns. It reads pinned memory later, when the caller may have
    refilled it, which only the replay of a graph wants. MPS may read any memory later, after it was freed.
    """
    if device.type != "cuda" or not source.is_cpu:
        return source, False
    if not torch.compiler.is_compiling() and source.is_pinned() and not is_capturing(device):
        source = torch.empty(source.shape, dtype=source.dtype, device=CPU).copy_(source)
    return source, True


def transfer(tensor: Tensor, device: torch.device, copy: bool = False) -> Tensor:
    """The tensor on `device`, without waiting for the device where that is safe."""
    if not copy and tensor.device == device:
        return tensor
    tensor, non_blocking = _for_upload(tensor, device)
    return tensor.to(device, copy=copy, non_blocking=non_blocking)


def transfer_into(destination: Tensor, source: Tensor) -> Tensor:
    """As `transfer`, into a tensor that keeps its address."""
    source, non_blocking = _for_upload(source, destination.device)
    return destination.copy_(source, non_blocking=non_blocking)


def storage_device(device: torch.device, dtype: torch.dtype) -> torch.device:
    """Where a metric on `device` keeps a tensor of this dtype."""
    return device if dtype != torch.float64 or has_float64(device) else CPU


def to_float64(tensor: Tensor) -> Tensor:
    """The tensor in float64, on the CPU if its own device has none."""
    return (tensor if has_float64(tensor.device) else tensor.cpu()).double()


def moved(value: Any, device: torch.device) -> Any:
    """The tensors in `value`, where a metric on `device` keeps them."""
    return map_tensors(lambda tensor: transfer(tensor, storage_device(device, tensor.dtype)), value)


class CaptureError(RuntimeError):
    """Work that is done once was asked for while a CUDA graph is being captured."""


def is_capturing(device: torch.device) -> bool:
    if device == CPU:  # That is far quicker than reading its type.
        return False
    return device.type == "cuda" and not torch.compiler.is_compiling() and torch.cuda.is_current_stream_capturing()


def refuse_during_capture(device: torch.device) -> None:
    """Guards what is made once and then kept. A capture only records work, so what it made would hold garbage."""
    if is_capturing(device):
        raise CaptureError(
            "A metric cannot set itself up while a CUDA graph is being captured. Before capturing, run one update "
            "with inputs of the same device, dtype, shape and strides, and with weights if you use them. "
            "Call reset() after capturing, to forget that batch."
        )


def refuse_growth_during_capture(owner: str, device: torch.device) -> None:
    if is_capturing(device):
        raise CaptureError(
            f"{owner} appends each batch to its state, which the replay of a CUDA graph would not do. Update it "
            "outside the graph, or use a state of a fixed size, as a curve has with thresholds='auto'."
        )


def as_list(vector: Tensor) -> list[Any]:
    """`tolist`, which in torch 2.6 fails within `torch.func.grad`."""
    try:
        return vector.tolist()
    except RuntimeError:
        return [entry.item() for entry in vector]


def default_device() -> torch.device:
    """Where a new state goes. A model that is built on the meta device gets its weights later, but not its metrics."""
    device = torch.empty(0).device
    return CPU if device.type == "meta" else device


def is_traced() -> bool:
    """Whether this call is recorded, to be replayed on other values."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
