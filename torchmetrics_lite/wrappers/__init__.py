"""Metrics that are built around other metrics."""

from typing import TYPE_CHECKING

from .._common.elsewhere import missing_attribute
from .bootstrapping import BootStrapper
from .classwise import ClasswiseWrapper
from .minmax import MinMaxMetric
from .multioutput import MultioutputWrapper
from .multitask import MultitaskWrapper
from .running import Running
from .tracker import MetricTracker
from .transformations import BinaryTargetTransformer, LambdaInputTransformer, MetricInputTransformer

__all__ = [
    "BinaryTargetTransformer",
    "BootStrapper",
    "ClasswiseWrapper",
    "LambdaInputTransformer",
    "MetricInputTransformer",
    "MetricTracker",
    "MinMaxMetric",
    "MultioutputWrapper",
    "MultitaskWrapper",
    "Running",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        raise missing_attribute(__name__, name)
