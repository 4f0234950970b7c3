"""Turns what `update` was given into tensors of the right shapes, or says what to change."""

import numbers
import re
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._common.devices import has_float64
from .._common.errors import InvalidInputError
from .._common.names import is_missing
from .._kernels.addresses import is_plain, was_freed
from .._kernels.batch import spread_samples
from .columns import array_of, frame_of, holds_numbers, with_column

_REAL = {torch.float16, torch.bfloat16, torch.float32, torch.float64}
_REAL |= {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
_FOR_TEXT_LABELS = "A binary or multiclass metric reads text labels by its class_names. All else must be numbers"
AS_A_MISS = "To count such a prediction as a miss, give it one more class, and leave that class out with classes="
_UNMASK = "Pass plain data, and the rows that count as mask=."


def device_of(default: torch.device, *inputs: Any) -> torch.device:
    """The device to which inputs that are not tensors go."""
    devices = [x.device for x in inputs if isinstance(x, Tensor)]
    return devices[0] if devices else default


def is_usual(data: Any) -> bool:
    """Whether `as_tensor` would return this as it is."""
    if torch.compiler.is_compiling():
        return isinstance(data, Tensor) and data.dtype in _REAL and data.layout is torch.strided
    return is_plain(data) and data.dtype in _REAL


def as_tensor(owner: str, role: str, data: Any, device: torch.device) -> Tensor:
    """A dense tensor of real numbers, of no subclass. `device` is where it is, or where it goes if it is no tensor."""
    subject = f"{owner}: {role}"
    if not isinstance(data, Tensor):
        tensor = torch.from_numpy(_as_array(owner, role, data))
        tensor = (tensor.float() if tensor.dtype == torch.float64 and not has_float64(device) else tensor).to(device)
    else:
        tensor = data if torch.compiler.is_compiling() or is_plain(data) else _unwrapped(subject, data)
    if tensor.is_complex() or tensor.is_quantized:
        raise InvalidInputError(f"{subject} must hold real numbers, but has dtype {tensor.dtype}.")
    if tensor.device != device:
        raise InvalidInputError(f"{owner}: preds is on {device} but {role} is on {tensor.device}. Move one of them.")
    if tensor.layout is not torch.strided:
        tensor = tensor.to_dense()
    return tensor if tensor.dtype in _REAL else _widened(subject, tensor)


def as_tensors(owner: str, preds: Any, target: Any, default: torch.device) -> tuple[Tensor, Tensor]:
    if is_usual(preds) and is_usual(target) and preds.device == target.device:
        return preds, target
    device = device_of(default, preds, target)
    return as_tensor(owner, "preds", preds, device), as_tensor(owner, "target", target, device)


def as_mask(owner: str, data: Any, device: torch.device) -> Tensor:
    mask = as_tensor(owner, "mask", data, device)
    if mask.dtype != torch.bool and mask.numel():
        advice = "For zeros and ones pass mask.bool(), and for weights use sample_weight="
        raise InvalidInputError(f"{owner}: mask must be boolean, but has dtype {mask.dtype}. {advice}.")
    return mask.bool()


def range_of(role: str, given: Tensor, mask: Tensor | None) -> str:
    """For a refusal: what the rows hold that are not masked."""
    low, high = (given if mask is None else given[mask]).double().aminmax()
    return f"Here {role} " + ("holds NaN, a missing value" if low.isnan() else f"runs from {low:.12g} to {high:.12g}")


def _widened(subject: str, tensor: Tensor) -> Tensor:
    """For the dtypes that torch can store but hardly compute with: 8-bit floats, and uint16 to uint64."""
    try:
        wide = tensor.float() if tensor.is_floating_point() else tensor.long()
    except RuntimeError as error:
        if "not implemented" not in str(error):
            raise
        raise InvalidInputError(f"{subject} has dtype {tensor.dtype}, which torch cannot convert.") from None
    if tensor.dtype == torch.uint64 and tensor.is_cpu and not torch.compiler.is_compiling() and (wide < 0).any():
        return tensor.double()  # int64 would wrap around, perhaps to ignore_index.
    return wide


def _unwrapped(subject: str, tensor: Tensor) -> Tensor:
    """A tensor that is not plain, as one that torch can count and that passes no subclass on to states and results."""
    if tensor.is_nested:
        raise InvalidInputError(f"{subject} is a nested tensor. Join its parts with torch.cat, or pass them in turn.")
    if isinstance(tensor, torch.masked.MaskedTensor):
        raise InvalidInputError(f"{subject} is a MaskedTensor. {_UNMASK}")
    if hasattr(tensor, "to_local"):
        raise InvalidInputError(f"{subject} is a DTensor. {_advice_for_dtensor(tensor)}")
    if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
        return _copied_out(subject, tensor)
    if type(tensor) is not Tensor:
        tensor = tensor.as_subclass(Tensor)
    if _is_batched(tensor):
        raise InvalidInputError(f"{subject} is batched by torch.vmap. Call the metric on what vmap returns.")
    if torch._is_functional_tensor(tensor):
        raise InvalidInputError(f"{subject} is wrapped by torch.func.functionalize. Call the metric on its result.")
    if tensor.layout is torch.strided and was_freed(tensor):
        raise InvalidInputError(f"{subject} has lost its memory: its storage was resized, as FSDP does to free it.")
    return tensor.resolve_neg()


def _advice_for_dtensor(tensor: Any) -> str:
    """`compute` adds the ranks up, so each row must reach one of them, with all its scores."""
    if all(placement.is_shard(0) for placement in tensor.placements):
        return "Pass this rank's rows, as from .to_local()."
    return (
        f"It is not split by rows alone, but as {tensor.placements}, so its local parts would count rows twice or in "
        "part. Pass .full_tensor(), and make the metric with sync_on_compute=False, or with a process_group of "
        "ranks whose full tensors hold different rows."
    )


def _is_batched(tensor: Tensor) -> bool:
    """Whether `torch.vmap` hides a dimension, perhaps beneath the wrappers of other transforms."""
    functorch = torch._C._functorch  # The public `torch.func.debug_unwrap` needs torch 2.7.
    while functorch.is_functorch_wrapped_tensor(tensor):
        if functorch.is_batchedtensor(tensor):
            return True
        tensor = functorch.get_unwrapped(tensor)
    return False


def _copied_out(subject: str, tensor: Tensor) -> Tensor:
    """The values of a subclass that defines its own operations, and may have no memory of its own."""
    copy = torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    if type(copy) is type(tensor) and not tensor.is_cpu:  # The active mode makes all tensors of the device like this.
        return tensor
    if tensor.untyped_storage().device.type == "meta" and not tensor.is_meta:
        raise InvalidInputError(f"{subject} is a fake tensor, which has no values to count.")
    try:
        copy.copy_(tensor)
    except (RuntimeError, TypeError) as error:
        problem = f"is a {type(tensor).__name__}, whose values cannot be copied into a plain tensor"
        raise InvalidInputError(f"{subject} {problem}.") from error
    return copy


def _as_array(owner: str, role: str, data: Any) -> np.ndarray:
    """An array of numbers that torch can take without a further copy."""
    subject = f"{owner}: {with_column(role, data)}"
    if _has_masked_entries(data):
        raise InvalidInputError(f"{subject} is a masked array with masked entries. {_UNMASK}")
    try:
        array = array_of(data)
        if array.dtype == object and array.ndim:  # as from a nullable column
            array = np.array(array.tolist())
    except InvalidInputError:
        raise
    except (TypeError, ValueError, RuntimeError):
        raise _not_an_array(subject, data) from None
    if not array.size and not holds_numbers(array):
        return np.zeros(array.shape, np.int64)
    if array.dtype.kind not in "biufc" and (frame := frame_of(data)) is not None:  # to name the column
        return np.stack([_as_array(owner, role, column) for column in frame.iter_columns()], 1)
    if array.dtype.kind not in "biufc":
        raise _not_numbers(subject, role, data, array)
    dtype = np.dtype(np.float64) if array.dtype == np.longdouble else array.dtype.newbyteorder("=")
    # torch counts strides in whole elements, takes no negative ones, and warns of arrays that are read-only.
    whole_steps = all(step >= 0 and step % array.itemsize == 0 for step in array.strides)
    usable = whole_steps and array.flags.writeable and array.flags.aligned and array.dtype == dtype
    return array if usable else array.astype(dtype, order="C")


def _has_masked_entries(data: Any) -> bool:
    """`np.asarray` would drop the mask in silence, also that of each array in a list."""
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], np.ndarray) and any(map(_has_masked_entries, data))
    return isinstance(data, np.ma.MaskedArray) and data.dtype.names is None and bool(np.ma.is_masked(data))


def _not_an_array(subject: str, data: Any) -> InvalidInputError:
    return InvalidInputError(
        f"{subject} must be a tensor, or an array or regular list of numbers, but is {data!r:.60}."
    )


def number_as_text(item: Any) -> str | None:
    """What to say of text such as "0,9" or "45%"."""
    if not (isinstance(item, str) and re.fullmatch(r"\s*[-+]?(\d*[.,]\d+([eE][-+]?\d+)?\s*%?|\d+\s*%)\s*", item)):
        return None
    return "a number that came as text. Convert the column, or for a decimal comma read the file with decimal=','"


def _not_numbers(subject: str, role: str, data: Any, array: np.ndarray) -> InvalidInputError:
    if array.dtype.names:
        return InvalidInputError(f"{subject} is a record array with the fields {array.dtype.names}. Pass one field.")
    if not array.ndim:
        return _not_an_array(subject, data)
    items = array.ravel().tolist() if array.dtype.kind in "UST" else array.flat
    strangers = [item for item in items if not isinstance(item, numbers.Real | np.bool_)]
    if texts := [item for item in strangers if isinstance(item, str | bytes)]:
        advice = _FOR_TEXT_LABELS if role in ("preds", "target", "preds_a", "preds_b") else "It must hold numbers"
        problem = f"holds text, such as {texts[0]!r:.40}. {advice}"
        if as_text := number_as_text(texts[0]):
            problem = f"holds {texts[0]!r:.40}, {as_text}"
    elif strangers:
        missing = is_missing(strangers[0])
        kind = "a missing value. Drop or fill such rows" if missing else f"a {type(strangers[0]).__name__}"
        problem = f"must be a regular array of numbers, but holds {strangers[0]!r:.40}, {kind}"
    else:
        problem = f"holds numbers that no tensor can, of dtype {array.dtype}"
    return InvalidInputError(f"{subject} {problem}.")


def mismatch(owner: str, preds: Tensor, target: Tensor, advice: str) -> InvalidInputError:
    shapes = f"preds has shape {tuple(preds.shape)} {'and' if preds.shape == target.shape else 'but'} target has shape"
    return InvalidInputError(f"{owner}: {shapes} {tuple(target.shape)}. {advice}")


def like_target(rows: Tensor, target: Tensor) -> Tensor | None:
    """`rows` in the shape of a binary target, if they differ by no more than axes of length 1."""
    if rows.shape == target.shape:
        return rows
    same = rows.numel() == target.numel() and rows.squeeze().shape == target.squeeze().shape
    return rows.reshape(target.shape) if same and abs(rows.ndim - target.ndim) == 1 else None


def fit_numbers(owner: str, preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    if target.ndim == 0:
        target = target.view(1)
    if (fitted := like_target(preds, target)) is None:
        raise mismatch(owner, preds, target, "They must have the same shape, and are never broadcast.")
    return fitted, target


def fit_binary(owner: str, preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    if target.ndim == 0:
        target = target.view(1)
    if (fitted := like_target(preds, target)) is not None:
        return fitted, target
    advice = "Binary preds and target must have the same shape."
    if preds.ndim > 1 and preds.shape[1] == 2:
        twin = owner.replace("Binary", "Multiclass").replace("binary", "multiclass")
        advice = f"For two-column logits pass preds[:, 1] - preds[:, 0], or use {twin}(num_classes=2)."
    elif preds.ndim > max(target.ndim, 1):
        advice = f"For one score per class use a multiclass metric with num_classes={preds.shape[1]}."
    elif target.ndim > preds.ndim and target.ndim > 1 and target.shape[1] == 2:
        advice = "For a one-hot target pass target[:, 1]."
    raise mismatch(owner, preds, target, advice)


def fit_multilabel(owner: str, preds: Tensor, target: Tensor, labels: int) -> tuple[Tensor, Tensor]:
    if preds.shape != target.shape:
        advice = f"Both must be (N, {labels}, ...), with a 0 or 1 in target for each label."
    elif preds.ndim > 1 and preds.shape[1] == labels:
        return preds, target
    elif preds.shape == (0,):
        return preds.view(0, labels), target.view(0, labels)
    elif preds.ndim > 2 and preds.shape[-1] == labels:
        advice = "Labels belong on axis 1, not on the last: pass both with .movedim(-1, 1)."
    else:
        advice = f"With num_labels={labels} both must be (N, {labels}, ...)."
    raise mismatch(owner, preds, target, advice)


def fit_multiclass(
    owner: str, preds: Tensor, target: Tensor, classes: int | None, needs_scores: bool
) -> tuple[Tensor, Tensor]:
    if target.ndim == 0:
        preds, target = preds.unsqueeze(0), target.view(1)
    if preds.ndim == 0 and target.numel() == 1:
        preds = preds.view(target.shape)
    have, want = preds.shape, target.shape
    if len(have) == len(want) + 1 and have[1] == 0 and target.numel():
        raise mismatch(owner, preds, target, "There are no scores on the class axis.")
    if len(have) == len(want) + 1 and have[0] == want[0] and have[2:] == want[1:] and have[1] == (classes or have[1]):
        return preds if preds.is_floating_point() else preds.float(), target
    if have == want == (0,):
        return preds.float().view(0, classes or 1), target
    one_hot = len(want) > 1 and want[1] == classes and (needs_scores or preds.is_floating_point())
    if have == want and not (needs_scores or one_hot):
        return preds, target
    if have == want and one_hot:
        advice = "For a one-hot target pass target.argmax(1). Predicted labels must be integers."
    elif have == want:
        advice = f"This metric needs a score for each class, of shape (N, {classes or 'C'}, ...), not predicted labels."
    elif len(have) > 2 and have[:-1] == want and have[-1] == (classes or have[-1]):
        advice = "Classes belong on axis 1, not on the last: pass preds.movedim(-1, 1)."
    elif len(want) > 1 and want[1] == 1:
        advice = "The target has no class axis: pass target.squeeze(1)."
    elif len(want) > max(len(have), 1) and want[1] == classes:
        advice = "For a one-hot target pass target.argmax(1)."
    else:
        advice = f"With num_classes={classes}, scores are (N, {classes or 'C'}, ...) and labels are (N, ...)."
    raise mismatch(owner, preds, target, advice)


def fit_rows(owner: str, role: str, rows: Tensor, target: Tensor) -> Tensor:
    """One value for each entry of the target, or for each sample, in the target's shape."""
    if rows.shape in ((len(target),), (len(target), 1)) or (not rows.ndim and len(target) == 1):
        return spread_samples(rows, target)
    if (fitted := like_target(rows, target)) is None:
        shapes = f"{role} has shape {tuple(rows.shape)} but the rows have shape {tuple(target.shape)}"
        raise InvalidInputError(f"{owner}: {shapes}. Pass one value per sample, or one per row.")
    return fitted


def without_target(preds: Any) -> Any:
    """A stand-in for the target of a metric that does not look at it."""
    if isinstance(preds, Tensor):
        shape = () if preds.is_nested else preds.shape  # A nested tensor has none, and is refused later.
        return torch.zeros((), dtype=torch.uint8, device=preds.device).expand(shape)
    return np.zeros(np.shape(preds), np.uint8)
