"""Input as people have it gives the result of clean tensors, or a message that names the cause."""

import contextlib
import warnings

import numpy as np
import pytest
import torch
from PIL import Image
from torch._subclasses import FakeTensorMode
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._pytree import tree_leaves

from torchmetrics_lite import InvalidInputError, backend_for, classification as c, functional as f, use_backend

from ..helpers import assert_same, fed
from ..registry import every_statistic

pd = pytest.importorskip("pandas")

P, T = torch.tensor([0.9, 0.2, 0.7, 0.4, 0.8]), torch.tensor([1, 0, 0, 1, 1])
COUNTS = [2, 1, 1, 1, 3]  # tp, fp, tn, fn, support
BACKENDS = ["numba", "torch", *([] if torch.cuda.is_available() else ["triton"])]


class Tagged(torch.Tensor):
    """Like MONAI's MetaTensor, it passes its type on to whatever is made from it."""


def misaligned(tensor):
    raw = bytearray(b"\0" + tensor.numpy().tobytes())
    return torch.frombuffer(raw, dtype=tensor.dtype, offset=1).view(tensor.shape)


def record_field(tensor):
    records = np.zeros(tensor.shape, [("flag", "i1"), ("field", tensor.numpy().dtype)])
    records["field"] = tensor.numpy()
    return records["field"]


def freed(tensor):
    view = torch.cat([tensor, tensor])[len(tensor) :]
    view.untyped_storage().resize_(0)
    return view


def shrunk(tensor):
    copy = tensor.clone()
    copy.untyped_storage().resize_(tensor.nbytes - 1)
    return copy


def with_bytes_of_255(labels):
    return (255 * labels).to(torch.uint8).view(torch.bool)


DISGUISES = {
    "subclass": lambda x: x.as_subclass(Tagged),
    "parameter": lambda x: torch.nn.Parameter(x, requires_grad=x.is_floating_point()),
    "wrapper": lambda x: TwoTensor(x, x.clone()),
    "negated": lambda x: torch._neg_view(-x),
    "misaligned": misaligned,
    "record_field": record_field,
    "unmasked": lambda x: np.ma.masked_array(x.numpy(), False),
    **{
        str(dtype): lambda x, dtype=dtype: x if x.is_floating_point() else x.to(dtype)
        for dtype in (torch.uint16, torch.uint32, torch.uint64)
    },
}


@every_statistic
def test_a_disguised_batch_counts_as_the_plain_one(case):
    inputs = case.inputs()
    want = fed(fed(case.make(), *inputs), *inputs).compute()
    for disguise in DISGUISES.values():
        metric = fed(fed(case.make(), *inputs), *map(disguise, inputs))  # The layout is familiar by then.
        assert_same(metric.compute(), want)
        tensors = [x for x in tree_leaves([metric.metric_state, metric.compute()]) if isinstance(x, torch.Tensor)]
        assert {type(tensor) for tensor in tensors} == {torch.Tensor}
    assert backend_for(P) == "numba"


@pytest.mark.parametrize("backend", ["numba", "torch"])
@every_statistic
def test_any_byte_but_zero_is_true(case, backend):
    inputs = [x if x.is_floating_point() else x % 2 for x in case.inputs()]
    masks = [x if x.is_floating_point() else with_bytes_of_255(x) for x in inputs]
    with use_backend(backend), warnings.catch_warnings():  # Some classes are absent.
        warnings.simplefilter("ignore")
        assert_same(fed(case.make(), *masks).compute(), fed(case.make(), *inputs).compute())


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_pillow_mask_is_not_taken_for_ignore_index(backend):
    preds, target = (Image.fromarray(x.numpy()[None]) for x in (P > 0.5, T.bool()))
    with use_backend(backend):
        assert f.binary_stat_scores(preds, target, ignore_index=255).tolist() == COUNTS
        assert f.binary_stat_scores(P[None], np.array(target), ignore_index=255).tolist() == COUNTS
        assert f.binary_stat_scores(P, T, sample_weight=with_bytes_of_255(T * 0 + 1)).tolist() == COUNTS


@pytest.mark.parametrize("backend", BACKENDS)
def test_one_column_of_scores_predicts_class_zero(backend):
    scores = torch.linspace(0, 1, 400)[:100].view(-1, 1)
    with use_backend(backend):
        assert c.MulticlassAccuracy(None, average="micro")(scores, torch.zeros(100).long()) == 1
        with pytest.raises(InvalidInputError, match="no scores"):
            c.MulticlassAccuracy(None, average="micro")(scores[:, :0], torch.zeros(100).long())


@pytest.mark.parametrize("dtype", ["bool", "boolean", "Int64", "UInt8", "Float32", "category", "object"])
def test_columns_of_pandas(dtype):
    column = pd.Series(T.tolist()).astype(dtype)
    assert f.binary_stat_scores(pd.Series(P.tolist(), dtype="Float64"), column).tolist() == COUNTS
    frame = pd.DataFrame({"first": column, "second": T.numpy()})
    assert f.multilabel_stat_scores(torch.stack([P, P], 1), frame, 2, average=None).tolist() == [COUNTS, COUNTS]


REFUSED = {
    "nested tensor": lambda: torch.nested.nested_tensor([T[:2], T[2:]]),
    "is a nested": lambda: torch.nested.nested_tensor([T[:2], T[2:]], layout=torch.jagged),
    "MaskedTensor": lambda: torch.masked.masked_tensor(T, T > 0),
    "fake tensor": lambda: FakeTensorMode(allow_non_fake_inputs=True).from_tensor(T),
    "lost its memory": lambda: freed(T),
    "storage was resized": lambda: shrunk(T),
    "masked entries": lambda: np.ma.masked_equal(T.numpy(), 0),
    "masked array": lambda: [np.ma.masked_equal(T.numpy(), 0)],
    "record array with the fields": lambda: pd.DataFrame({"target": T.numpy()}).to_records(),
    "<NA>, a missing value": lambda: pd.Series([True, None, False, True, True], dtype="boolean"),
    "None, a missing value": lambda: [1, None, 0, 1, 1],
    "holds text": lambda: pd.Series(list("abbaa")),
    "datetime": lambda: np.arange(5).astype("datetime64[D]"),
    "real numbers": lambda: (T * 1j).conj(),
}


@pytest.mark.parametrize("cause", REFUSED)
@pytest.mark.parametrize("make", [c.BinaryStatScores, c.BinaryAUROC])
def test_what_cannot_be_counted_is_refused_with_its_cause(make, cause):
    metric = fed(make(), P, T)
    with warnings.catch_warnings():  # torch calls some of these prototypes.
        warnings.simplefilter("ignore")
        data = REFUSED[cause]()
    for inputs, weight in (((P, data), None), ((data, T), None), ((P, T), data)):
        with pytest.raises(InvalidInputError, match=cause):
            metric.update(*inputs, sample_weight=weight)
    assert_same(metric.compute(), make()(P, T))
    assert backend_for(P) == "numba"


@pytest.mark.parametrize("cause", REFUSED)
def test_a_metric_without_a_target_names_the_cause_too(cause):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        data = REFUSED[cause]()
    with pytest.raises(InvalidInputError, match=cause):
        f.classification.demographic_parity(data, T)


def test_the_largest_uint64_is_not_taken_for_minus_one():
    with pytest.raises(InvalidInputError):
        f.binary_accuracy([0.1, 0.9], np.array([0, 2**64 - 1], np.uint64), ignore_index=-1)


@pytest.mark.parametrize("shape", [(), (1,), (2,), (5, 2), (5, 5)])
def test_weights_of_the_wrong_shape_are_refused(shape):
    with pytest.raises(InvalidInputError, match="sample_weight has shape"):
        f.multiclass_accuracy(torch.stack([P, 1 - P], 1), T, 2, sample_weight=torch.ones(shape))


def test_class_names_need_an_order():
    names = dict.fromkeys(["bee", "ant"])
    assert list(c.ClassificationReport("multiclass", class_names=names.keys())(T, T).per_class) == ["bee", "ant"]
    for unordered in (set, frozenset):
        with pytest.raises(ValueError, match="order"):
            c.ClassificationReport("multiclass", class_names=unordered(names))


FUNCTIONS = {
    "counts": lambda scores: f.binary_accuracy(scores, T, threshold=0.41),
    "exact": lambda scores: f.binary_auroc(scores, T),
    "curve": lambda scores: f.binary_average_precision(scores, T),
    "binned": lambda scores: f.binary_auroc(scores, T, thresholds=[0.0, 0.33, 0.75, 1.0]),
}


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("captured", [False, True])
def test_a_function_works_within_grad(name, captured):
    function = FUNCTIONS[name]
    _, value = torch.func.grad(lambda scores: (scores.sum(), function(P if captured else scores)), has_aux=True)(P)
    assert_same(value, function(P))
    assert backend_for(P) == "numba"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_other_transforms_are_refused_and_keep_the_kernels(name):
    function = FUNCTIONS[name]
    with pytest.raises(InvalidInputError, match="vmap"):
        torch.vmap(function)(P[None])
    with pytest.raises(InvalidInputError, match="functionalize"):
        torch.func.functionalize(function)(P)
    assert backend_for(P) == "numba"


def test_a_fake_mode_leaves_nothing_behind():
    strided = torch.rand(2, 3, 4).transpose(1, 2)  # The kernel wants a copy, which the mode makes a fake one.
    labels, real = torch.ones(2, 4, 3), c.BinaryStatScores(threshold=0.32)  # It has no plan yet.
    with FakeTensorMode(allow_non_fake_inputs=True):
        c.BinaryAccuracy(threshold=0.31)
        with contextlib.suppress(RuntimeError):
            real.update(strided, labels)
    assert c.BinaryAccuracy(threshold=0.31)(P, T) == 0.8
    assert backend_for(P) == "numba"
