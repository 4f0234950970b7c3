"""The kernels for weighted batches, against the reference and against scikit-learn."""

import dataclasses
import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st
from sklearn import metrics as sk

from torchmetrics_lite import InvalidInputError, classification as c, use_backend
from torchmetrics_lite._kernels.batch import Batch
from torchmetrics_lite._kernels.tally import TALLY
from torchmetrics_lite._kernels.weighted_counts import count_apart

from ..helpers import assert_close, assert_same, fed, generator
from ..stand_in import DEVICE, stand_in
from .test_counts import LABELS, laid_out, problems

pytestmark = pytest.mark.exhaustive

ODD_WEIGHTS = torch.tensor([0.0, -1.0, torch.inf, torch.nan])
in_the_interpreter = pytest.mark.skipif(torch.cuda.is_available(), reason="Triton runs on the device here")


def weights_for(target, random, per_sample=False, odd_share=0.0):
    shape = target.shape[:1] if per_sample else target.shape
    odd = ODD_WEIGHTS[torch.randint(len(ODD_WEIGHTS), shape, generator=random)]
    return (3 * torch.rand(shape, generator=random)).where(torch.rand(shape, generator=random) >= odd_share, odd)


@st.composite
def weighted_problems(draw, most):
    name, arguments, inputs, layouts = draw(problems(most).filter(lambda x: "ExactMatch" not in x[0]))
    per_sample = "task" in arguments or draw(st.booleans())
    weight = weights_for(inputs[1], generator(), per_sample, draw(st.sampled_from([0, 0.2])))
    dtype = draw(st.sampled_from(LABELS))
    weight = (weight if dtype.is_floating_point else weight.nan_to_num(1, 1)).to(dtype)
    return name, arguments, [*inputs, weight], [*layouts, draw(st.sampled_from(["plain", "reversed", "stepped"]))]


def check(problem, backend, device):
    name, arguments, inputs, layouts = problem
    states = []
    for chosen, place in ((backend, device), ("torch", "cpu")):
        *batch, weight = (laid_out(tensor.to(place), layout) for tensor, layout in zip(inputs, layouts))
        with use_backend(chosen):
            states.append(fed(getattr(c, name)(**arguments), *batch, sample_weight=weight).metric_state)
    got, want = states
    if name.startswith("Multiclass") and arguments.get("thresholds") == "auto":
        # A log-odds may round to either side of an edge, so only each class's total must agree.
        for state in states:
            state["_weighted"] = state["_weighted"][TALLY:].view(2 * arguments["num_classes"], -1).sum(1)
    assert_same(got, want, 1e-11)


@settings(max_examples=150)
@given(weighted_problems(10_000))
def test_a_cpu_kernel_equals_the_reference(problem):
    check(problem, "numba", "cpu")


@in_the_interpreter
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("examples", [40])
def test_triton_in_the_interpreter_equals_the_reference(examples):
    @settings(max_examples=examples)
    @given(weighted_problems(1500))
    def agrees(problem):
        check(problem, "triton", "cpu")

    agrees()


@pytest.mark.cuda
@pytest.mark.parametrize("most", [1000, 300_000])
@settings(max_examples=20)
@given(data=st.data())
def test_triton_equals_the_reference(most, data):
    check(data.draw(weighted_problems(most)), "triton", "cuda")


def batch(rows, classes=None, further=(), seed=0):
    random = generator(seed)
    preds = torch.randn(rows, *([classes] if classes else []), *further, generator=random)
    target = torch.randint(classes or 2, (rows, *further), generator=random)
    return preds, target, weights_for(target, random, per_sample=True)


@pytest.mark.parametrize(("classes", "further"), [(4, ()), (4, (3, 5)), (300, ())])
def test_a_stream_of_weighted_batches_equals_scikit_learn(classes, further, device):
    batches = [batch(50, classes, further, seed) for seed in range(3)]
    metric = c.MulticlassConfusionMatrix(classes)
    for preds, target, weight in batches:
        metric.update(preds.to(device), target.to(device), sample_weight=weight.to(device))
    preds, target, weight = map(torch.cat, zip(*batches))
    weight = weight.double().repeat_interleave(target[0].numel())
    want = sk.confusion_matrix(target.flatten(), preds.argmax(1).flatten(), labels=range(classes), sample_weight=weight)
    assert_close(metric.compute(), want, 1e-12)


@pytest.mark.parametrize("classes", [4, 300])
def test_a_bad_weight_in_a_known_layout_changes_nothing(classes):
    preds, target, weight = batch(50, classes)
    metric = fed(c.MulticlassConfusionMatrix(classes), preds, target, sample_weight=weight)
    before = metric.clone().metric_state
    weight[-1] = -1
    with pytest.raises(InvalidInputError, match="sample_weight"):
        metric.update(preds, target, sample_weight=weight)
    assert_same(metric.metric_state, before, 0)


GROUPED = [
    (c.MulticlassF1Score(3), False),
    (c.MulticlassConfusionMatrix(3), False),
    (c.MulticlassROC(3, thresholds=5), False),
    (c.MultilabelF1Score(3), True),
    (c.MultilabelROC(3, thresholds=5), True),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("backend", ["torch", "numba", pytest.param("triton", marks=in_the_interpreter)])
@pytest.mark.parametrize(("metric", "multilabel"), GROUPED)
def test_each_group_gets_the_table_of_its_own_rows(metric, multilabel, backend):
    preds, target, weight = batch(40, 3)
    preds, groups = preds.sigmoid(), torch.arange(40) % 3
    if multilabel:
        target, groups, weight = preds.flip(0).round(), groups[:, None].expand(40, 3), weight[:, None].expand(40, 3)

    def table(spec, preds, target, groups, weight):
        return count_apart(spec, Batch(preds, target, weight, groups))[1]

    spec = metric._built_in.spec
    with use_backend(backend):
        got = table(dataclasses.replace(spec, groups=3), preds, target, groups, weight)
    with use_backend("torch"):
        want = [table(spec, preds[group::3], target[group::3], None, weight[group::3]) for group in range(3)]
    assert_same(got, torch.cat(want), 1e-12)


@pytest.mark.parametrize(
    ("metric", "shape"), [(c.BinaryF1Score(), (600_001,)), (c.MulticlassF1Score(9000), (65, 9000))]
)
def test_threads_share_a_batch_and_repeat_their_sums(metric, shape):
    preds, target, weight = batch(*shape)
    alone = fed(metric.clone(), preds, target, sample_weight=weight).metric_state
    torch.set_num_threads(2)
    try:
        first, second = (fed(metric.clone(), preds, target, sample_weight=weight).metric_state for _ in range(2))
    finally:
        torch.set_num_threads(1)
    assert_same(first, alone, 1e-12)
    assert_same(first, second, 0)


@pytest.mark.parametrize("metric", [c.MulticlassF1Score(4), c.MulticlassAUROC(4, thresholds="auto")])
def test_a_weighted_update_is_one_launch(metric):
    with stand_in() as log:
        preds, target, weight = (tensor.to(DEVICE) for tensor in batch(8, 4, (3,)))
        metric = fed(metric.clone(), preds, target, sample_weight=weight)
        log.clear()
        metric.update(preds, target, sample_weight=weight)
        assert (log.launches, log.syncs) == (["kernel"], [])


@pytest.mark.parametrize(("rows", "dtype"), list(itertools.product([40, 70_000], [torch.float32, torch.float64])))
def test_weighted_exact_curves_equal_scikit_learn(rows, dtype, device):
    preds, target, weight = batch(rows)
    preds = preds.to(dtype).where(weight < 2, preds.round())  # Many are tied.
    weight = weight.double().where(weight > 0.3, 0)
    inputs, weighted = (preds.to(device), target.to(device)), {"sample_weight": weight.to(device)}
    assert_close(c.BinaryAUROC()(*inputs, **weighted), sk.roc_auc_score(target, preds, sample_weight=weight))
    fpr, tpr, _ = sk.roc_curve(target, preds, sample_weight=weight, drop_intermediate=False)
    assert_close(torch.stack(c.BinaryROC()(*inputs, **weighted)[:2]), np.stack([fpr, tpr]))


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_weighted_auroc_does_not_depend_on_the_unit_of_the_weights(scale):
    preds, target, weight = batch(200)
    got = c.BinaryAUROC()(preds, target, sample_weight=weight.double() * scale)
    assert_close(got, sk.roc_auc_score(target, preds, sample_weight=weight))


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize("metric", [c.BinaryAUROC, c.BinaryAveragePrecision])
def test_a_skipped_nan_weight_leaves_no_trace_in_an_exact_curve(metric):
    preds, target, weight = batch(30)
    want = metric()(preds[1:], target[1:], sample_weight=weight[1:])
    weight[0] = torch.nan
    assert_close(fed(metric(validate_args=False), preds, target, sample_weight=weight).compute(), want)
