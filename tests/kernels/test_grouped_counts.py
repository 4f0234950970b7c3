"""The count kernels with a table for each group, against the reference, and the shortcut that leads to them."""

import pytest
import torch

from torchmetrics_lite import ByGroup, InvalidInputError, MetricCollection, Resampled, classification as c, use_backend
from torchmetrics_lite._resampling import buckets

from ..helpers import assert_same, fed, generator

pytestmark = pytest.mark.exhaustive

GROUPS = 5
BINNED = {"thresholds": 5}
# The metric, its arguments, and the shape of its scores. Each reaches another loop of a kernel.
CASES = [
    ("BinaryStatScores", {}, (1300,)),
    ("BinaryStatScores", {}, (200, 3)),
    ("BinaryStatScores", {}, (11, 2100)),
    ("BinaryROC", BINNED, (23, 70)),
    ("BinaryAUROC", {"thresholds": "auto"}, (600,)),
    ("MultilabelStatScores", {"threshold": [0.2, 0.5, 0.9]}, (400, 3)),
    ("MultilabelStatScores", {}, (9, 2100)),
    ("MultilabelStatScores", {}, (12, 3, 60)),
    ("MultilabelROC", BINNED, (40, 3, 5)),
    ("MulticlassStatScores", {}, (900, 10)),
    ("MulticlassStatScores", {"top_k": 2}, (50, 40, 3)),
    ("MulticlassStatScores", {}, (14, 3, 200)),
    ("MulticlassConfusionMatrix", {}, (700, 3)),
    ("MulticlassConfusionMatrix", {}, (7, 5, 4100)),
    ("MulticlassROC", BINNED, (150, 4)),
    ("MulticlassROC", BINNED | {"from_logits": False}, (20, 3, 9)),
]


def grouped(name, arguments, shape):
    classes = [] if name.startswith("Binary") else [shape[1]]
    return ByGroup(getattr(c, name)(*classes, **arguments, ignore_index=-100, validate_args=False), GROUPS)


def batch(name, shape, odd):
    """With `odd`, it has logits, NaN, bad and ignored labels, unknown groups, and its classes last."""
    random, multiclass = generator(), name.startswith("Multiclass")
    preds = torch.rand(shape, generator=random)
    rows, limit = ((shape[0], *shape[2:]), shape[1]) if multiclass else (shape, 2)
    target = torch.randint(limit, rows, generator=random)
    groups = torch.randint(GROUPS, shape[:1], generator=random)
    if odd:
        preds.view(-1)[::7], preds.view(-1)[::101] = 3, torch.nan
        target.view(-1)[::11], target.view(-1)[::53] = -100, limit
        groups[1::6], groups[2::17] = GROUPS, -100
        preds = preds.movedim(1, -1).contiguous().movedim(-1, 1) if len(shape) > 2 else preds
        groups = groups.to(torch.int16).repeat_interleave(2)[::2]
    return preds, target, groups


def state_of(metric):
    return [member.metric_state for member in metric.parts.values()]


def check(case, odd, backend, device="cpu", **weighing):
    name, _, shape = case
    with use_backend("torch"):
        want = fed(grouped(*case), *batch(name, shape, odd), **weighing)
    with use_backend(backend):
        got = fed(grouped(*case), *(x.to(device) for x in batch(name, shape, odd)), **weighing)
    assert_same(state_of(got), state_of(want), 1e-12 if weighing else 0)


@pytest.mark.parametrize("odd", [False, True])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_numba_equals_the_reference(case, odd):
    check(case, odd, "numba")
    check(case, odd, "numba", sample_weight=torch.rand(case[2][0], generator=generator(1)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("case", [case for case in CASES if torch.Size(case[2]).numel() < 2200], ids=str)
def test_triton_equals_the_reference(case, device):
    if device.type == "cpu" and torch.cuda.is_available():
        pytest.skip("The interpreter is off")
    check(case, True, "triton", device)


@pytest.mark.parametrize(
    "case",
    [
        ("BinaryStatScores", {}, (7, 80_001)),
        ("MultilabelStatScores", {}, (80_001, 7)),
        ("MulticlassStatScores", {}, (7, 3, 30_001)),
    ],
    ids=str,
)
def test_threads_part_within_a_sample(case):
    torch.set_num_threads(2)
    try:
        check(case, True, "numba")
    finally:
        torch.set_num_threads(1)


@pytest.mark.parametrize("from_logits", [None, False])
@pytest.mark.parametrize(("spoiled", "value"), [(0, torch.nan), (0, 1.2), (0, -3), (1, 2), (1, -100), (2, GROUPS)])
def test_one_odd_entry_in_a_long_binary_batch(spoiled, value, from_logits):
    inputs, states = batch("Binary", (3000,), odd=False), []
    inputs[spoiled][1500] = value
    for backend in ("numba", "torch"):
        with use_backend(backend):
            states.append(state_of(fed(grouped("BinaryStatScores", {"from_logits": from_logits}, ()), *inputs)))
    assert_same(*states, 0)


@pytest.mark.parametrize("further", [(), (6,)])
def test_a_familiar_layout_is_still_checked(further):
    def make():
        return ByGroup(MetricCollection([c.MulticlassRecall(3), c.MulticlassConfusionMatrix(3)]), GROUPS)

    metric, want = make(), make()
    preds, target, groups = batch("Multiclass", (20, 3, *further), odd=False)
    for scores in (preds, preds, preds.index_fill(0, torch.tensor([3]), torch.nan), preds):
        metric.update(scores, target, groups=groups)
        with use_backend("torch"):
            want.update(scores, target, groups=groups)
    for wrong in (groups + 1, groups[:10], groups[:1], groups.repeat(2), groups[0], groups.expand(2, -1), None):
        with pytest.raises(InvalidInputError):
            metric.update(preds, target, groups=wrong)
    assert_same(state_of(metric), state_of(want), 0)
    assert metric.update_count == 4


def test_a_familiar_layout_still_takes_numbers_for_names():
    metric, ones = ByGroup(c.BinaryRecall(), [1, 0]), torch.ones(3)
    for _ in range(3):
        metric.update(ones, ones, groups=torch.tensor([0, 0, 1]))
    assert metric.compute().rows == {0: 6, 1: 3}


@pytest.mark.parametrize("clustered", [False, True])
def test_familiar_batches_fall_into_the_buckets_of_one_large_batch(clustered):
    preds, target, _ = batch("Binary", (300,), odd=False)
    cluster, metric = torch.arange(300) // 7, Resampled(c.BinaryF1Score())
    for rows in (slice(first, first + 30) for first in range(0, 300, 30)):
        metric.update(preds[rows], target[rows], cluster=cluster[rows] if clustered else None)
    with use_backend("torch"):
        want = fed(Resampled(c.BinaryF1Score()), preds, target, cluster=cluster if clustered else None)
    assert_same(state_of(metric), state_of(want), 0)


@pytest.mark.parametrize(("count", "seed"), [(2, 0), (64, -3), (1000, 2**70), (4096, 1)])
def test_the_hash_kernel_equals_torch(count, seed):
    ids = torch.randint(-(2**63), 2**63 - 1, (1001,), generator=generator())
    for given in (ids, ids[1::3], ids.int(), ids[:0]):
        found = []
        for backend in ("numba", "torch"):
            with use_backend(backend):
                found.append(buckets.of_clusters("", given, count, seed, ids.device).tolist())
        assert found[0] == found[1]
