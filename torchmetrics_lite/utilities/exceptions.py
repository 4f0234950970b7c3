"""Types for your own metrics to raise and to warn with. The built-in ones use neither."""

__all__ = ["TorchMetricsUserError", "TorchMetricsUserWarning"]


class TorchMetricsUserError(Exception):
    """A metric was used wrongly.

    >>> TorchMetricsUserError("Call update first.")
    TorchMetricsUserError('Call update first.')
    """


class TorchMetricsUserWarning(Warning):
    """A metric was used in a doubtful way.

    >>> TorchMetricsUserWarning("Few positives.")
    TorchMetricsUserWarning('Few positives.')
    """
