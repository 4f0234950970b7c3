"""Which memory is handed to a gather and to an upload, on the stand-in for a GPU."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from torchmetrics_lite import ByGroup, MeanMetric, MetricCollection, Resampled, classification as c

from ..stand_in import DEVICE, stand_in

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
P, T = torch.tensor([0.9, 0.2, 0.7, 0.4]), torch.tensor([1, 0, 0, 1])


def with_an_idle_member(**options):
    metrics = MetricCollection({"a": MeanMetric(**options), "b": c.BinaryRecall(**options)})
    metrics.update = metrics["b"].update
    return metrics


@pytest.mark.parametrize(
    "make",
    [
        c.BinaryRecall,
        lambda **options: MetricCollection([c.BinaryRecall(**options), c.BinaryAUROC(**options)]),
        lambda **options: Resampled(c.BinaryRecall(), **options),
        lambda **options: Resampled(c.BinaryAUROC(**options)),
        with_an_idle_member,
    ],
)
def test_a_users_gather_gets_tensors_on_the_device(make):
    seen = set()

    def gather(tensor, group):
        seen.add(tensor.device.type)
        return [tensor, tensor]

    with stand_in():
        metric = make(dist_sync_fn=gather, distributed_available_fn=lambda: True)
        metric.update(P.to(DEVICE), T.to(DEVICE))
        metric.compute()
    assert seen == {"cuda"}


class Uploads(TorchDispatchMode):
    """Notes the addresses that a device may read after the call has returned."""

    def __init__(self):
        super().__init__()
        self.addresses = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if (kwargs or {}).get("non_blocking") and args[0].is_cpu:
            self.addresses.append(args[0].data_ptr())
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize(
    ("make", "keyword"),
    [
        (lambda: ByGroup(c.BinaryRecall(), 4), "groups"),
        (lambda: Resampled(c.BinaryRecall()), "cluster"),
        (lambda: c.BinaryWorstMistakes(2), "ids"),
    ],
)
def test_a_pinned_buffer_is_free_again_when_update_returns(make, keyword, monkeypatch):
    buffer = torch.arange(4)
    monkeypatch.setattr(torch.Tensor, "is_pinned", lambda tensor: tensor.data_ptr() == buffer.data_ptr())
    with stand_in() as log:
        metric, batch = make(), (P.to(DEVICE), T.to(DEVICE))
        metric.update(*batch, **{keyword: buffer})
        log.clear()
        with Uploads() as uploads:
            metric.update(*batch, **{keyword: buffer})
        assert not log.syncs
    assert uploads.addresses and buffer.data_ptr() not in uploads.addresses
