"""Checks for ranks that differ in settings, states or members. tests/state/ranks.py runs them on its three ranks."""

import pytest
import torch
import torch.distributed as dist

from torchmetrics_lite import CatMetric, Metric, MetricCollection, SumMetric, classification as c

from ..helpers import assert_same, fed

PREDS, TARGET = torch.tensor([0.05, 0.3, 0.6, 0.9]), torch.tensor([0, 0, 1, 1])


def plain_gather(tensor, group=None):
    """A `dist_sync_fn` for which tensors of unequal size are fatal."""
    received = [torch.empty_like(tensor) for _ in range(dist.get_world_size(group))]
    dist.all_gather(received, tensor.contiguous(), group=group)
    return received


GATHERS = [{}, {"dist_sync_fn": plain_gather}]


class Holder(Metric):
    """Keeps what it is given, in states that are declared by `name=(default, reduction)`."""

    def __init__(self, dist_sync_fn=None, **states):
        super().__init__(dist_sync_fn=dist_sync_fn)
        for name, (default, reduction) in states.items():
            self.add_state(name, default, reduction)

    def update(self, **values):
        for name, value in values.items():
            setattr(self, name, value)

    def compute(self):
        return self.metric_state


def refused(call, message):
    """The call raises, with the same words on every rank."""
    with pytest.raises(ValueError, match=message) as caught:
        call()
    everyone = [None] * dist.get_world_size()
    dist.all_gather_object(everyone, str(caught.value))
    assert len(set(everyone)) == 1, everyone


def states_that_are_declared_otherwise(rank):
    zero = torch.tensor(0)
    others = {
        r"list of states is \[\"x\"\] on rank 0 and \[\"y\"\] on rank 2": {"y": (zero, "sum")},
        "list of states": {"x": (zero, "sum"), "y": (zero, "sum")},
        'dist_reduce_fx of state \'x\' is "sum" on rank 0 and "max"': {"x": (zero, "max")},
        "dist_reduce_fx": {"x": (zero, torch.sum)},
        "kind of state": {"x": ([], "sum")},
        r"shape of state 'x' is \[\] on rank 0 and \[5\]": {"x": (zero.expand(5), "sum")},
        "dtype of state": {"x": (zero.double(), "sum")},
    }
    for options in GATHERS:
        for message, states in others.items():
            refused(Holder(**options, **(states if rank == 2 else {"x": (zero, "sum")})).compute, message)
        metric = Holder(**options, **dict.fromkeys("xy" if rank else "yx", (zero, "sum")))
        assert fed(metric, x=zero + 1, y=zero + 10).compute() == {"x": 3, "y": 30}


def states_that_grow_apart(rank):
    for options in GATHERS:
        for reduction in ("sum", "max", None, torch.sum):
            metric = fed(Holder(**options, x=(torch.tensor(0.0), reduction)), x=torch.ones(3 if rank else 1))
            refused(metric.compute, r"shape of state 'x' is \[1\] on rank 0 and \[3\] on rank 1")
        refused(fed(CatMetric(**options), torch.ones(2, 2 + rank)).compute, "shape of a row of state 'value'")
        pieces = [torch.ones(1, 2), torch.ones(1, 3 if rank == 1 else 2)]
        refused(fed(Holder(**options, x=([], "cat")), x=pieces).compute, r"\[2\] on rank 0 and \[3\] on rank 1")


def states_that_differ_and_still_combine(rank):
    for options in GATHERS:
        metric = Holder(**options, total=(torch.tensor(0), "sum"), rows=([], "cat"), items=([], None))
        if rank:
            items = [torch.tensor(rank)] * rank
            metric.update(total=torch.ones(2) / 2, rows=[torch.full((rank, 2), rank)], items=items)
        result = metric.compute()
        assert (result["total"].tolist(), result["rows"].tolist()) == ([1, 1], [[1, 1], [2, 2], [2, 2]])
        assert result["items"] == [1, 2, 2]


def more_states_than_the_handshake_has_flags(rank):
    metric = Holder(**{f"x{index:04}": (torch.tensor(0), "sum") for index in range(1030)})
    result = fed(metric, x0000=torch.tensor(1), x1029=torch.tensor(0.5 if rank else 1)).compute()
    assert (result["x0000"], result["x1028"], result["x1029"]) == (3, 0, 2)


def other_sizes_and_kinds(rank):
    for options in GATHERS:
        refused(fed(c.MulticlassAccuracy(3 + rank, **options), TARGET, TARGET).compute, "on rank 0 and .* on rank 1")
        refused(fed(CatMetric(**options) if rank else SumMetric(**options), PREDS).compute, "list of states")
        assert_same(fed(c.BinaryAUROC(**options), PREDS[rank:], TARGET[rank:]).compute(), torch.tensor(1.0))


def other_settings_of_the_same_size(rank):
    others = {
        "threshold is": lambda odd: c.BinaryRecall(threshold=0.7 if odd else 0.5),
        "ignore_index is": lambda odd: c.BinaryRecall(ignore_index=1 if odd else None),
        "from_logits is": lambda odd: c.BinaryAUROC(from_logits=odd),
        "thresholds is": lambda odd: c.BinaryAUROC(thresholds=[0.3 if odd else 0.4]),
        "statistic is": lambda odd: c.BinaryBrierScore() if odd else c.BinaryLogLoss(),
    }
    for message, make in others.items():
        refused(fed(make(rank == 1), PREDS, TARGET).compute, message)
        refused(fed(MetricCollection({"m": make(rank == 1)}), PREDS, TARGET).compute, message)
    refused(lambda: c.BinaryRecall(threshold=0.1 * rank, dist_sync_on_step=True)(PREDS, TARGET), "threshold is")


def other_members(rank):
    members = [c.BinaryRecall(threshold=0.1), c.BinaryPrecision(threshold=0.8)]
    result = fed(MetricCollection(members[::-1] if rank else members), PREDS, TARGET).compute()
    assert result == {"BinaryRecall": 1, "BinaryPrecision": 1}
    more = [c.BinaryAccuracy()] if rank == 2 else []
    refused(fed(MetricCollection([c.BinaryRecall(), *more]), PREDS, TARGET).compute, "list of members")


def a_state_saved_while_synced_counts_once(rank):
    metric = fed(c.BinaryStatScores(), PREDS, TARGET)
    metric.persistent(True)
    with metric.sync_context():
        saved = metric.state_dict()
    metric.load_state_dict(saved)
    assert metric.compute().tolist() == [6, 0, 6, 0, 6]


CHECKS = [
    other_settings_of_the_same_size,
    other_members,
    a_state_saved_while_synced_counts_once,
    states_that_are_declared_otherwise,
    states_that_grow_apart,
    states_that_differ_and_still_combine,
    more_states_than_the_handshake_has_flags,
    other_sizes_and_kinds,
]
