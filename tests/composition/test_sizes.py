"""Work grows in step with groups, classes and buckets, and absurd sizes are refused before anything is made."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from torchmetrics_lite import (
    ByGroup,
    CatMetric,
    ClasswiseWrapper,
    MeanMetric,
    Resampled,
    classification as c,
    use_backend,
)
from torchmetrics_lite.wrappers import BootStrapper, MultioutputWrapper, Running

from ..helpers import fed, generator

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Written(TorchDispatchMode):
    """Counts the elements that torch's operations write."""

    elements = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and not operation.is_view:
            self.elements += result.numel()
        return result


def binary(rows):
    return torch.rand(rows, generator=generator()), torch.arange(rows) // 7 % 2


def by_group(kind, first_name=0):
    def job(size):
        metric = ByGroup(kind(), list(range(first_name, first_name + size)))
        fed(metric, *binary(50 * size), groups=first_name + torch.arange(50 * size) % size).compute()

    return job


def in_buckets(kind):
    return lambda size: fed(Resampled(kind(), size), *binary(50 * size)).confidence_interval()


def named_classes(size):
    labels = torch.randint(size, (2, 50 * size), generator=generator())
    fed(Resampled(ClasswiseWrapper(c.MulticlassF1Score(size, average=None)), 4), *labels).confidence_interval()


JOBS = {
    "F1 by group": by_group(c.BinaryF1Score),
    "F1 by numbered group": by_group(c.BinaryF1Score, 1),
    "exact AUROC by group": by_group(c.BinaryAUROC),
    "log loss by group": by_group(c.BinaryLogLoss),
    "F1 in buckets": in_buckets(c.BinaryF1Score),
    "log loss in buckets": in_buckets(c.BinaryLogLoss),
    "intervals of named classes": named_classes,
}


@pytest.mark.parametrize("name", JOBS)
def test_ten_times_the_parts_and_rows_take_about_ten_times_the_work(name):
    written = []
    for size in (10, 100):
        with use_backend("torch"):
            JOBS[name](size)  # Fills the caches that another test may have filled for one size.
            with Written() as work:
                JOBS[name](size)
        written.append(work.elements)
    assert 3 * written[0] < written[1] < 15 * written[0]


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: ByGroup(c.BinaryF1Score(), 10**9), "1,000,000"),
        (lambda: ByGroup(CatMetric(), 10**6), "100,000"),
        (lambda: ByGroup(c.MulticlassConfusionMatrix(1000), 10**4), "8 GiB"),
        (lambda: Resampled(c.BinaryF1Score(), 10**9), "4096"),
        (lambda: BootStrapper(c.MulticlassConfusionMatrix(3000), 1000), "8 GiB"),
        (lambda: MultioutputWrapper(c.BinaryF1Score(), 10**9), "100,000"),
        (lambda: Running(MeanMetric(), 10**9), "100,000"),
    ],
)
def test_an_absurd_size_is_refused_by_its_limit(make, limit):
    with pytest.raises(ValueError, match=limit):
        make()
