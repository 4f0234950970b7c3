"""What differs between devices: float64, copies that do not wait, and CUDA graph capture."""

import torch


class CaptureError(RuntimeError):
    """Work that is done once was asked for while a CUDA graph is being captured."""


def refuse_during_capture(device: torch.device) -> None:
    """Guards what is made once and then kept. A capture only records work, so what it made would hold garbage."""
    if device.type == "cuda" and torch.cuda.is_current_stream_capturing():
        raise CaptureError(
            "A metric cannot set itself up while a CUDA graph is being captured. Before capturing, run one update "
            "with inputs of the same device, dtype, shape and strides (and with weights, if you use them), "
            "then call reset()."
        )
