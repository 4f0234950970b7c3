"""The tuned kernels against the reference, through the public classes, over shapes, strides, dtypes and bad values."""

import sys
import types

import pytest
import torch
from hypothesis import given, settings, strategies as st

from torchmetrics_lite import InvalidInputError, MetricCollection, backend_for, classification, use_backend
from torchmetrics_lite._kernels import backends

from ..helpers import assert_same, fed, generator, python

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
LABELS = [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool, *FLOATS]
ODD_SCORES = torch.tensor([torch.nan, torch.inf, -torch.inf, 0.0, -0.0, 0.5, 1.0, 1.005, 1.2, -3.0, 1e-30, 0.25])


def laid_out(tensor, layout):
    """The same values behind other strides."""
    if layout == "reversed":
        order = list(reversed(range(tensor.ndim)))
        return tensor.permute(order).contiguous().permute(order)
    if layout == "channels_last" and tensor.ndim > 2:
        return tensor.movedim(1, -1).contiguous().movedim(-1, 1)
    if layout == "padded":
        return torch.cat([tensor[..., :1], tensor], -1)[..., 1:]
    return torch.stack([tensor, tensor], -1)[..., 0] if layout == "stepped" else tensor


@st.composite
def problems(draw, most):
    """A way to build a metric, and a batch for it of about `most` scores at most."""
    task = draw(st.sampled_from(["Binary", "Multiclass", "Multiclass", "Multilabel"]))
    classes = 1 if task == "Binary" else draw(st.sampled_from([2, 3, 5, 10, 19, 33, 100, 130, 1000, 2100]))
    further = draw(st.sampled_from([(), (), (1,), (3,), (2, 5), (64,), (33, 35)]))
    if classes * torch.Size(further).numel() > most:
        further = ()
    rows = draw(st.integers(1, max(1, most // (classes * torch.Size(further).numel()))))
    arguments = {"Binary": {}, "Multiclass": {"num_classes": classes}, "Multilabel": {"num_labels": classes}}[task]
    arguments |= {"validate_args": False, "from_logits": draw(st.sampled_from([None, None, True, False]))}
    arguments["ignore_index"] = draw(st.sampled_from([None, -100, 1, 255]))
    name = draw(st.sampled_from(["StatScores", "StatScores", "ConfusionMatrix", "ROC", "AUROC", "other"]))
    if name == "other":
        name = "GroupStatRates" if task == "Binary" else "ExactMatch"
    if task == "Multilabel" and name in ("ExactMatch", "ConfusionMatrix") and draw(st.booleans()):
        name, arguments["task"] = "ClassificationReport", "multilabel"
    if name == "GroupStatRates":
        arguments["num_groups"] = draw(st.sampled_from([2, 200]))
    if name == "StatScores":
        arguments["multidim_average"] = draw(st.sampled_from(["global", "samplewise"])) if further else "global"
        if task == "Multiclass":
            arguments["top_k"] = draw(st.integers(1, min(classes, 5)))
    if task == "Multilabel" and name not in ("ROC", "AUROC") and draw(st.booleans()):
        arguments["threshold"] = torch.linspace(0, 1, classes)
    if name in ("ROC", "AUROC"):
        arguments["thresholds"] = draw(st.sampled_from([5, 200, [0.9, 0.25, 0.25], "auto" if classes < 20 else 3]))
    random = generator(draw(st.integers(0, 1000)))
    shape = (rows, *([classes] if task != "Binary" else []), *further)
    row_shape = (rows, *further) if task == "Multiclass" else shape
    limit = classes if task == "Multiclass" else 2

    def labels(limit):
        values = torch.randint(limit, row_shape, generator=random)
        odd = torch.tensor([-100, 255, limit, -1])[torch.randint(4, row_shape, generator=random)]
        values = values.where(torch.rand(row_shape, generator=random) > draw(st.sampled_from([0, 0.2])), odd)
        return values.to(draw(st.sampled_from(LABELS)))

    if name not in ("ROC", "AUROC") and arguments.get("top_k", 1) == 1 and not draw(st.integers(0, 4)):
        preds = labels(limit).long()
    else:
        preds = torch.rand(shape, generator=random)
        preds = draw(st.sampled_from([preds, preds.logit(), (4 * preds).round() / 4]))
        odd = ODD_SCORES[torch.randint(len(ODD_SCORES), shape, generator=random)]
        preds = preds.where(torch.rand(shape, generator=random) > draw(st.sampled_from([0, 0.3 / classes])), odd)
        preds = preds.to(draw(st.sampled_from(FLOATS)))
    inputs = [preds, labels(limit), *([labels(arguments["num_groups"])] if name == "GroupStatRates" else [])]
    layouts = [
        draw(st.sampled_from(["plain", "plain", "reversed", "channels_last", "padded", "stepped"])) for _ in inputs
    ]
    return name if "task" in arguments else task + name, arguments, inputs, layouts


def check(problem, backend, device):
    name, arguments, inputs, layouts = problem
    states = []
    for chosen, place in ((backend, device), ("torch", "cpu")):
        with use_backend(chosen):
            metric = getattr(classification, name)(**arguments)
            for _ in range(1 + (place != "cpu" or chosen != "triton")):  # The second launch takes the cached path.
                metric.reset()
                metric.update(*(laid_out(tensor.to(place), layout) for tensor, layout in zip(inputs, layouts)))
        states.append(metric.metric_state)
    if name.startswith("Multiclass") and "thresholds" in arguments and arguments["from_logits"] is not False:
        # A log-odds may round to either side of an edge: each class keeps its rows, and hardly any change their bin.
        got, want = (state["_table"].cpu() for state in states)
        assert_same(got[:8], want[:8])
        moved = (got - want)[8:].view(-1, metric._built_in.spec.bins).cumsum(1)
        assert not moved[:, -1].any()
        assert moved.count_nonzero() <= inputs[0].numel() // 1000 * (arguments["thresholds"] == "auto")
    else:
        # A kernel adds up the report's ratios in another order. Its counts must still be equal.
        assert_same(*states, 1e-13 if name == "ClassificationReport" else 0)


@settings(max_examples=600)
@given(problems(20_000))
def test_a_cpu_kernel_equals_the_reference(problem):
    check(problem, "numba", "cpu")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("from_logits", [None, True, False])
@pytest.mark.parametrize("thresholds", [2, 7, [0.0, 0.3, 0.7, 1.0], [0.0, 0.1, 0.2, 1.0]], ids=str)
def test_triton_bins_scores_on_and_beside_every_cut(thresholds, from_logits, device):
    cuts = torch.linspace(0, 1, thresholds) if isinstance(thresholds, int) else torch.tensor(thresholds)
    cuts = torch.cat([cuts, cuts.double().logit().float(), ODD_SCORES.float()])
    scores = torch.cat([cuts, cuts.nextafter(cuts + 1), cuts.nextafter(cuts - 1)])
    arguments = {"thresholds": thresholds, "from_logits": from_logits, "validate_args": False}
    for name in ("BinaryROC", "BinaryThresholdSweep"):
        check((name, arguments, [scores, torch.arange(len(scores)) % 2], ["plain"] * 2), "triton", device.type)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("from_logits", [None, True, False])
def test_triton_bins_whole_rows_with_ties_masks_and_huge_gaps(from_logits, device):
    scores = torch.randn(12, 40, generator=generator())
    scores[0], scores[1, 1:], scores[2, :3], scores[3, 0], scores[4] = 0, -torch.inf, torch.inf, 2000, -torch.inf
    scores[5, 7], scores[6, :2], scores[7:9] = torch.nan, 9, scores[7:9].softmax(1)
    arguments = {"num_classes": 40, "thresholds": 41, "from_logits": from_logits, "validate_args": False}
    check(("MulticlassROC", arguments, [scores, torch.arange(-1, 11)], ["plain"] * 2), "triton", device.type)


@pytest.mark.parametrize("classes", [2, 4, 5, 30])
@pytest.mark.parametrize("samplewise", [False, True])
def test_segmentations_with_stretches_of_like_rows(classes, samplewise):
    target = torch.randint(-2, classes, (3, 15), generator=generator()).repeat_interleave(333, 1)
    preds = target.roll(100, 1).clamp(min=-1)
    preds[:, :700] = torch.randint(classes, (3, 700), generator=generator(1))
    name = "MulticlassStatScores" if samplewise else "MulticlassConfusionMatrix"
    arguments = {"num_classes": classes, "ignore_index": -2, "validate_args": False}
    arguments |= {"multidim_average": "samplewise"} if samplewise else {}
    check((name, arguments, [preds, target], ["plain", "plain"]), "numba", "cpu")


@pytest.mark.parametrize("classes", [22, 23, 181, 182])
@pytest.mark.parametrize("name", ["MulticlassStatScores", "MulticlassConfusionMatrix"])
def test_large_masks_of_many_classes(name, classes):
    preds, target = torch.randint(-1, classes, (2, 1, 270_001), generator=generator())
    arguments = {"num_classes": classes, "ignore_index": 3, "validate_args": False}
    check((name, arguments, [preds, target], ["plain", "plain"]), "numba", "cpu")


@pytest.mark.parametrize("label", [2, -1, 2**16, 2**32, 2**32 + 1, -(2**63)])
def test_one_bad_label_in_a_long_binary_run(label):
    preds, target = torch.rand(5000, generator=generator()), torch.randint(2, (5000,), generator=generator(1))
    target[3000] = label
    check(("BinaryStatScores", {"validate_args": False}, [preds, target], ["plain", "plain"]), "numba", "cpu")


@pytest.mark.skipif(torch.cuda.is_available(), reason="Triton runs on the device here")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("examples", [2, pytest.param(60, marks=pytest.mark.exhaustive)])
def test_triton_in_the_interpreter_equals_the_reference(examples):
    @settings(max_examples=examples)
    @given(problems(2500))
    def agrees(problem):
        check(problem, "triton", "cpu")

    agrees()


@pytest.mark.cuda
@pytest.mark.parametrize("most", [300, 1000, 3000, 10_000, 30_000, 100_000, 300_000, 1_000_000])
@settings(max_examples=25)
@given(data=st.data())
def test_triton_equals_the_reference(most, data):
    check(data.draw(problems(most)), "triton", "cuda")


@pytest.mark.parametrize(
    ("metric", "shape", "target_shape"),
    [
        (classification.BinaryStatScores(), (1_000_003,), (1_000_003,)),
        (classification.BinaryROC(200), (1_000_003,), (1_000_003,)),
        (classification.BinaryAUROC(), (200_003,), (200_003,)),
        (classification.MultilabelStatScores(7, average=None), (100_003, 7), (100_003, 7)),
        (classification.MultilabelStatScores(2100, average=None), (800, 2100), (800, 2100)),
        (classification.MultilabelStatScores(2100, torch.linspace(0, 1, 2100), None), (300, 2100), (300, 2100)),
        (classification.ClassificationReport("multilabel", num_labels=700), (1201, 700), (1201, 700)),
        (classification.MulticlassStatScores(3, average=None), (300_003, 3), (300_003,)),
        (classification.MulticlassStatScores(100, average=None), (10_003, 100), (10_003,)),
        (classification.MulticlassConfusionMatrix(5), (3, 5, 301, 303), (3, 301, 303)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_threads_share_a_large_batch(metric, shape, target_shape):
    inputs = torch.randn(shape, generator=generator()), torch.randint(2, target_shape, generator=generator(1))
    with use_backend("torch"):
        want = fed(metric.clone(), *inputs).compute()
    torch.set_num_threads(3)
    try:
        # Counts must be equal. The order of a float64 sum follows the threads' shares.
        assert_same(fed(metric.clone(), *inputs).compute(), want, 1e-13)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(1)


def test_one_cell_takes_more_rows_than_a_packed_counter_holds():
    for labels in (4, 2100):
        ones = torch.ones(600 * 2100 // labels, labels)
        assert fed(classification.MultilabelStatScores(labels), ones, ones).tp.tolist() == [len(ones)] * labels


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("rows", [20, 3000, 70_000])
def test_each_sort_equals_the_reference(rows, dtype):
    random = generator()
    scores = torch.randn(rows, dtype=torch.float64, generator=random)
    scores[::3], scores[1::5] = scores[::3].round(), ODD_SCORES[torch.arange(rows)[1::5] % len(ODD_SCORES)].double()
    inputs = scores.to(dtype), torch.randint(-1, 2, (rows,), generator=random)
    for kind in (classification.BinaryAUROC, classification.BinaryROC):
        results = []
        for backend in ("torch", "numba"):
            with use_backend(backend):
                results.append(fed(kind(ignore_index=-1, nan_strategy="ignore"), *inputs).compute())
            assert_same(results[-1], results[0], 0)


@pytest.mark.parametrize("together", [False, True])
def test_a_familiar_layout_is_still_checked(together):
    members = [classification.MulticlassStatScores(3), classification.MulticlassROC(3, 5, from_logits=False)]
    metric = MetricCollection(members) if together else members[1]
    scores, target = torch.eye(3), torch.arange(3)
    before = fed(fed(metric, scores, target), scores, target).compute()
    for batch in ((scores, target + 1), (scores * 2, target), (scores, target.repeat(2)), (scores, target.to("meta"))):
        with pytest.raises(InvalidInputError):
            metric.update(*batch)
    assert_same(metric.compute(), before, 0)
    metric.update(scores.to_sparse(), target)
    metric.update(scores * torch.nan, target)
    assert members[1].skipped_rows == 3
    assert members[0].tp.tolist() == [3 * together] * 3


def test_the_tuned_backend_is_the_default(device):
    assert backend_for(torch.zeros(1, device=device)) == {"cpu": "numba", "cuda": "triton"}[device.type]


def test_a_forced_backend_that_cannot_run_raises():
    with pytest.raises(ValueError, match="Unknown backend 'cython'"), use_backend("cython"):
        pass
    with use_backend("numba"), pytest.raises(RuntimeError, match="forced, but cannot count a tensor on meta"):
        classification.BinaryAccuracy().update(torch.zeros(2, device="meta"), torch.zeros(2, device="meta"))


def test_the_environment_forces_a_backend():
    code = "import torch, torchmetrics_lite as t; print(t.backend_for(torch.zeros(1)))"
    assert python("-c", code, TORCHMETRICS_LITE_BACKEND="torch").stdout == "torch\n"


def test_a_gpu_compiler_that_is_too_old_gives_way_with_one_warning_or_raises_if_forced(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", types.SimpleNamespace(__version__="3.4.0"))
    monkeypatch.setattr(backends, "_runtime", backends._runtime.__wrapped__)
    monkeypatch.setattr(backends, "_failed", set())
    monkeypatch.setattr(backends, "tuned_backend", lambda tensor: "triton")  # as for tensors on a GPU
    cause = "needs Triton 3.5 or later.* found 3.4"
    with pytest.raises(RuntimeError, match=cause), use_backend("triton"):
        pass
    metric = classification.BinaryStatScores(threshold=0.321)  # No other test has taught it a layout.
    with pytest.warns(UserWarning, match=f"counts with torch.*{cause}") as caught:
        for _ in range(3):
            metric.update(torch.tensor([0.1, 0.6, 0.2, 0.9]), torch.tensor([0, 0, 1, 1]))
    assert len(caught) == 1
    assert metric.compute().tolist() == [3, 3, 3, 3, 6]


@pytest.mark.exhaustive
def test_triton_kernels_compile_with_wide_loads_and_no_spills():
    report = python("-m", "tests.kernels.compile_kernels", TRITON_INTERPRET=None).stdout
    assert report.count("sm_80") == report.count("sm_90") >= 12
    assert "gfx942" in report
    assert "needs a card of sm_70 or later, but this one is sm_61" in report
