"""Turns what `update` was given into tensors of the right shapes, or says what to change."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._devices import has_float64
from .._errors import InvalidInputError

_REAL = {torch.float16, torch.bfloat16, torch.float32, torch.float64}
_REAL |= {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}


class Batch(NamedTuple):
    preds: Tensor
    target: Tensor
    weight: Tensor | None = None  # shaped like the target
    extra: Tensor | None = None  # each row's group, or a second model's preds


def device_of(default: torch.device, *inputs: Any) -> torch.device:
    """The device to which inputs that are not tensors go."""
    return next((x.device for x in inputs if isinstance(x, Tensor)), default)


def is_usual(data: Any) -> bool:
    """Whether `as_tensor` would return this as it is."""
    return isinstance(data, Tensor) and data.dtype in _REAL and data.layout is torch.strided


def as_tensor(owner: str, role: str, data: Any, device: torch.device) -> Tensor:
    if not isinstance(data, Tensor):
        try:
            array = np.asarray(data)
            # torch takes no foreign byte order and no negative strides, and warns of arrays that are read-only.
            usable = array.flags.writeable and array.dtype.isnative and min(array.strides, default=0) >= 0
            data = torch.from_numpy(array if usable else array.astype(array.dtype.newbyteorder("="), order="C"))
        except (TypeError, ValueError, RuntimeError):
            problem = f"{role} must be a tensor, or an array or regular list of numbers, but is {data!r:.60}."
            raise InvalidInputError(f"{owner}: {problem}") from None
        data = (data.float() if data.dtype == torch.float64 and not has_float64(device) else data).to(device)
    if data.is_complex() or data.is_quantized:
        raise InvalidInputError(f"{owner}: {role} must hold real numbers, but has dtype {data.dtype}.")
    if data.device != device:
        raise InvalidInputError(f"{owner}: preds is on {device} but {role} is on {data.device}. Move one of them.")
    if data.layout is not torch.strided:
        data = data.to_dense()
    if data.dtype.itemsize == 1 and data.is_floating_point():
        data = data.float()
    return data  # type: ignore[no-any-return]


def _mismatch(owner: str, preds: Tensor, target: Tensor, advice: str) -> InvalidInputError:
    shapes = f"preds has shape {tuple(preds.shape)} {'and' if preds.shape == target.shape else 'but'} target has shape"
    return InvalidInputError(f"{owner}: {shapes} {tuple(target.shape)}. {advice}")


def like_target(rows: Tensor, target: Tensor) -> Tensor | None:
    """`rows` in the shape of a binary target, if they differ by no more than axes of length 1."""
    if rows.shape == target.shape:
        return rows
    same = rows.numel() == target.numel() and rows.squeeze().shape == target.squeeze().shape
    return rows.reshape(target.shape) if same and abs(rows.ndim - target.ndim) == 1 else None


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
    raise _mismatch(owner, preds, target, advice)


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
    raise _mismatch(owner, preds, target, advice)


def fit_multiclass(
    owner: str, preds: Tensor, target: Tensor, classes: int | None, needs_scores: bool
) -> tuple[Tensor, Tensor]:
    if target.ndim == 0:
        preds, target = preds.unsqueeze(0), target.view(1)
    have, want = preds.shape, target.shape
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
    elif len(want) > len(have) and want[1] == classes:
        advice = "For a one-hot target pass target.argmax(1)."
    else:
        advice = f"With num_classes={classes}, scores are (N, {classes or 'C'}, ...) and labels are (N, ...)."
    raise _mismatch(owner, preds, target, advice)


def fit_rows(owner: str, role: str, rows: Tensor, target: Tensor) -> Tensor:
    """One value for each entry of the target, or for each sample, in the target's shape."""
    if rows.shape in ((len(target),), (len(target), 1)):
        return rows.view(len(target), *[1] * (target.ndim - 1)).expand_as(target)
    if (fitted := like_target(rows, target)) is None:
        shapes = f"{role} has shape {tuple(rows.shape)} but target has shape {tuple(target.shape)}"
        raise InvalidInputError(f"{owner}: {shapes}. Pass one value per sample, or one per entry of the target.")
    return fitted


def without_target(preds: Any) -> Any:
    """A stand-in for the target of a metric that does not look at it."""
    if isinstance(preds, Tensor):
        return preds.new_zeros((), dtype=torch.uint8).expand(preds.shape)
    return np.zeros(np.shape(preds), np.uint8)
