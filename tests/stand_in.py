"""An accelerator for machines without one: tensors that say "cuda" and keep their values on the CPU.

Within `with stand_in() as log:`, move tensors and metrics to `DEVICE`, or to any other CUDA index, as usual.
"""

import contextlib
from dataclasses import dataclass, field
from unittest import mock

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from torchmetrics_lite._common import devices
from torchmetrics_lite._kernels.batch import Batch, commit_now
from torchmetrics_lite._kernels.dispatch import Family
from torchmetrics_lite._statistics.specs import forget_specs

aten = torch.ops.aten
DEVICE = torch.device("cuda", 0)

# The host needs these operations' values, or the size of their result.
_WAITING = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal, aten.bincount, aten._unique2}
_ALLOCATING = {aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty, aten._unsafe_view}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


@dataclass
class Log:
    """The names of the operations since the last `clear`."""

    launches: list = field(default_factory=list)
    syncs: list = field(default_factory=list)
    uploads: list = field(default_factory=list)  # copies from the host that do not wait

    def clear(self):
        self.launches, self.syncs, self.uploads = [], [], []


class Remote(torch.Tensor):
    """A tensor of the stand-in. It works only within `stand_in`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, local, device):
        layout = {"strides": local.stride(), "storage_offset": local.storage_offset()}
        tensor = cls._make_wrapper_subclass(cls, local.shape, dtype=local.dtype, device=device, **layout)
        tensor.local = local
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        raise RuntimeError(f"{operation} met a tensor of the stand-in outside its context.")

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("NumPy cannot read a tensor on the stand-in.")
        return self.detach().cpu().numpy()

    def __deepcopy__(self, memo):
        return memo.setdefault(id(self), self.detach().clone())

    def __format__(self, spec):
        return format(self.item(), spec) if self.ndim == 0 else repr(self)

    def __repr__(self):
        return f"Remote({self.local}, {self.device})"


def _indexed(device):
    device = torch.device(device)
    return DEVICE if device == torch.device("cuda") else device


class _Operations(TorchDispatchMode):
    """Runs each operation on the values, by an accelerator's rules."""

    def __init__(self, log, float64):
        super().__init__()
        self.log, self.float64 = log, float64

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        remote = [x for x in tensors if isinstance(x, Remote)]
        device = _indexed(kwargs.get("device") or (remote[0].device if remote else "cpu"))
        if not remote and device.type != "cuda":
            return operation(*args, **kwargs)
        with self:  # Inference mode hands over composite operations whole.
            if (result := operation.decompose(*args, **kwargs)) is not NotImplemented:
                return result
        if operation is aten._to_copy.default:
            self._note_copy(args[0], device, kwargs.get("non_blocking"))
        elif operation is aten.copy_.default:
            self._note_copy(args[1], args[0].device, any(args[2:]))
        else:
            self._note_operation(operation, args, tensors, remote)
        local_args, local_kwargs = tree_map_only(Remote, lambda x: x.local, (args, kwargs))
        if "device" in kwargs:
            local_kwargs["device"] = torch.device("cpu")
        result = operation(*local_args, **local_kwargs)
        if operation._schema.is_mutable and torch.Tag.inplace_view not in operation.tags:
            return kwargs.get("out", args[0]) if operation._schema.returns else None
        if device.type != "cuda":
            return result
        with torch.inference_mode(args[0].is_inference()) if operation.is_view else contextlib.nullcontext():
            return tree_map_only(torch.Tensor, lambda local: self._wrap(local, device), result)

    def _wrap(self, local, device):
        if local.dtype == torch.float64 and not self.float64:
            raise TypeError("This device has no float64.")
        return Remote(local, device)

    def _note_copy(self, source, device, non_blocking):
        if source.device.type == device.type:
            self.log.launches.append("copy")
        elif source.numel():
            kind = self.log.uploads if non_blocking and source.is_cpu else self.log.syncs
            kind.append(f"copy to {device}")

    def _note_operation(self, operation, args, tensors, remote):
        kind = operation.overloadpacket
        strangers = [x for x in tensors if remote and x.device != remote[0].device]
        # One number on the host may be a kernel's argument, but not its output or a piece to be joined.
        takes_numbers = kind not in (aten.cat, aten.stack) and not (operation._schema.is_mutable and tensors[0].is_cpu)
        misplaced = [x for x in strangers if x.ndim or not x.is_cpu or not takes_numbers]
        indexing = kind in _INDEXING and isinstance(args[0], Remote)
        if misplaced and not indexing:
            raise RuntimeError(f"{operation} got tensors on {remote[0].device} and on {misplaced[0].device}.")
        masked = indexing and any(index is not None and index.dtype == torch.bool for index in args[1])
        if kind in _WAITING or misplaced or masked:
            self.log.syncs.append(kind.__name__)
        elif not operation.is_view and kind not in _ALLOCATING:
            self.log.launches.append(kind.__name__)


class _Constructors(TorchFunctionMode):
    """Reroutes the calls that turn Python numbers into tensors below the dispatcher."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") is not None:
            device = kwargs.pop("device")
            return function(*args, **kwargs).to(device)
        if function is torch.Tensor.__setitem__ and isinstance(args[0], Remote) and isinstance(args[2], int | float):
            args = *args[:2], args[0].new_full((), args[2])
        return function(*args, **kwargs)


@contextlib.contextmanager
def stand_in(float64=True):
    """Yields the device's log. With float64 it counts a batch in one launch as CUDA does; without, it acts as MPS."""
    log = Log()

    @contextlib.contextmanager
    def unlogged():
        before = [*log.launches], [*log.syncs], [*log.uploads]
        yield
        log.launches, log.syncs, log.uploads = before

    def in_one_launch(family, options, *operands, usual=Family.run_tuned):
        """The reference does the work of a Triton kernel."""
        first = operands[0].preds if isinstance(operands[0], Batch) else operands[0]
        if not isinstance(first, Remote) or "triton" not in family.tuned_for:
            return usual(family, options, *operands)
        with unlogged():
            result = family.reference(options, *operands)
        if isinstance(result, torch.Tensor):
            log.launches.append("kernel")
            return result

        def commit():
            with unlogged():
                commit_now(result)
            log.launches.append("kernel")

        return 0, 0, (commit,), None

    if torch.cuda.is_available():
        torch.cuda.init()  # torch would not start the real one later.
    elif hasattr(torch._C, "_ensureCUDADeviceGuardSet"):
        torch._C._ensureCUDADeviceGuardSet()
    else:
        pytest.skip("This torch cannot pretend to have a CUDA device.")
    with contextlib.ExitStack() as stack:
        if float64:
            stack.enter_context(mock.patch.object(Family, "run_tuned", in_one_launch))
        else:
            stack.enter_context(mock.patch.object(devices, "_WITHOUT_FLOAT64", {"cuda"}))
        stack.enter_context(mock.patch.object(torch.cuda, "_lazy_init"))
        stack.enter_context(mock.patch.object(torch.cuda, "is_current_stream_capturing", lambda: False))
        stack.enter_context(_Constructors())
        stack.enter_context(_Operations(log, float64))
        forget_specs()  # A spec holds tensors, of the real device or of this one.
        stack.callback(forget_specs)
        yield log


def capturing():
    """Within `stand_in`, says that a CUDA graph is being captured."""
    return mock.patch.object(torch.cuda, "is_current_stream_capturing", lambda: True)
