"""What projects meet that have moved only some of their metrics."""

import pytest
import torch
import torchmetrics

from torchmetrics_lite import classification as c

from ..helpers import assert_close, fed
from ..registry import Case

SCORES, TARGET = Case("BinaryRecall", {}).inputs()


@pytest.mark.parametrize("order", [["ours", "theirs"], ["theirs", "ours"]])
@pytest.mark.parametrize("name", ["BinaryRecall", "BinaryAUROC"])
def test_a_compute_group_of_both_libraries_is_refused(order, name):
    members = {"ours": getattr(c, name)(), "theirs": getattr(torchmetrics.classification, name)()}
    with pytest.raises(ValueError, match="cannot share a compute group"):
        fed(torchmetrics.MetricCollection(members, compute_groups=[order]), SCORES, TARGET)


@pytest.mark.parametrize("methods", [("compute", "parents"), ("parents", "compute")])
def test_a_subclass_and_its_parents_each_give_their_own_result(methods):
    class Doubled(c.BinaryRecall):
        def compute(self):
            return 2 * super().compute()

    class Negated(Doubled):
        def parents(self):
            return super().compute(), c.BinaryRecall.compute(self)

        def compute(self):
            return -super().compute()

    metric, recall = fed(Negated(), SCORES, TARGET), c.BinaryRecall()(SCORES, TARGET)
    found = {method: getattr(metric, method)() for method in methods}
    assert_close(torch.stack([found["compute"], *found["parents"]]), recall * torch.tensor([-2, 2, 1]))


def test_a_class_with_a_base_in_each_library_is_refused():
    class Shared(torchmetrics.Metric):
        pass

    with pytest.raises(TypeError, match="keep both on torchmetrics"):
        type("Own", (c.BinaryRecall, Shared), {})()


def test_an_ordinary_attribute_is_no_state_of_a_group():
    metric = c.BinaryRecall()
    metric.number_of_examples = 3
    assert metric.number_of_examples == 3
