"""Small tools for metrics of your own, under the names that torchmetrics gives them."""

from . import checks as checks, compute as compute, data as data, distributed as distributed, exceptions as exceptions
from .data import dim_zero_cat, dim_zero_max, dim_zero_mean, dim_zero_min, dim_zero_sum
from .prints import rank_zero_warn

__all__ = ["dim_zero_cat", "dim_zero_max", "dim_zero_mean", "dim_zero_min", "dim_zero_sum", "rank_zero_warn"]
