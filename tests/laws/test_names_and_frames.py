"""Names are part of what was counted, and a column or a frame gives what its tensor would."""

import datetime
import enum
import pickle

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix

import torchmetrics_lite as lite
from torchmetrics_lite import InvalidInputError, classification as c

from ..compositions import EVERY_ROW, is_ours, trees_where
from ..helpers import assert_close, assert_same, fed
from ..registry import CLASSES, REGISTRY, ROWS

pd, pl, pa = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}
COLUMNS = {"pandas": pd.Series, "polars": pl.Series, "arrow": pa.array, "chunks": lambda x: pa.chunked_array([x])}
NAMED = [case for case in REGISTRY if case.takes_class_names]
every_named = pytest.mark.parametrize("case", NAMED, ids=repr)
every_frame = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)


def names_for(case, names="dcab"):
    return list(names[: 2 if case.task == "binary" else CLASSES])


def checkpoint(metric):
    metric.persistent(True)
    return metric.state_dict()


def comparable(result):
    return result.confidence if isinstance(result, lite.results.Mistakes) else getattr(result, "one_class", result)


@pytest.mark.parametrize(
    "case", [x for x in NAMED if x.task == "binary" or {"num_classes", "num_labels"} & {*x.arguments}], ids=repr
)
def test_states_of_other_names_are_refused_and_one_without_names_goes_with_any(case):
    names, inputs = names_for(case), case.inputs()
    ours, other = (fed(case.make(class_names=x), *inputs) for x in (names, names[::-1]))
    before, unnamed = ours.compute(), case.make()
    unnamed.merge_state(other)
    for refused in (
        lambda: ours.merge_state(other),
        lambda: ours.merge_state(unnamed),
        lambda: ours.load_state_dict(checkpoint(other)),
        lambda: setattr(ours, "class_names", names[::-1]),
    ):
        with pytest.raises(ValueError, match="class_names differ"):
            refused()
    assert_same(ours.compute(), before)
    ours.merge_state(fed(case.make(), *inputs))
    ours.load_state_dict(checkpoint(case.make(class_names=names[::-1])))
    case.make().load_state_dict(checkpoint(other))


@trees_where(lambda tree: is_ours(tree) and tree.leaf.name == "BinaryF1Score")
def test_every_tree_refuses_a_state_of_other_names(tree):
    def make(names):
        metric = c.BinaryF1Score(class_names=names)
        for layer in tree.layers:
            metric = layer.wrap(metric)
        return tree.feed(metric, EVERY_ROW)

    with pytest.raises(ValueError, match="class_names differ"):
        make(["no", "yes"]).load_state_dict(checkpoint(make(["yes", "no"])))
    if not tree.has("Running", "MetricTracker"):
        with pytest.raises(ValueError, match="class_names differ"):
            make(["no", "yes"]).merge_state(make(["yes", "no"]))


def test_classes_are_renamed_by_way_of_none():
    metric = fed(c.MulticlassRecall(average=None, class_names=["a", "b"]), [0], [0])
    metric.num_classes, metric.class_names = 2, None
    metric.class_names = ["cat", "dog"]
    assert metric.flat()["MulticlassRecall/cat"] == 1


def test_crossed_factors_in_another_order_are_refused():
    levels = {"old": [False, True], "smoker": [False, True]}
    saved = fed(lite.ByGroup(c.BinaryAccuracy(), levels), [1], [1], groups={"old": [True], "smoker": [False]})
    with pytest.raises(ValueError, match="factors differ"):
        lite.ByGroup(c.BinaryAccuracy(), dict(reversed(levels.items()))).load_state_dict(checkpoint(saved))


@every_named
def test_class_names_give_the_number_of_classes(case):
    unsized = {name: None for name in case.arguments if name in ("num_classes", "num_labels")}
    want = fed(case.make(class_names=names_for(case)), *case.inputs()).compute()
    arguments = {name: x for name, x in case.arguments.items() if name not in unsized}
    assert_same(fed(getattr(c, case.name)(**arguments, class_names=names_for(case)), *case.inputs()).compute(), want)
    assert_same(comparable(case.function(*case.inputs(), class_names=names_for(case), **unsized)), comparable(want))


@pytest.mark.parametrize(
    "case", [x for x in NAMED if x.task != "multilabel" and "classes" not in x.arguments], ids=repr
)
@pytest.mark.parametrize(
    "container", [lambda x: x, torch.Tensor.numpy, torch.Tensor.tolist], ids=["tensor", "array", "list"]
)
def test_numbers_as_class_names_make_labels_names(case, container):
    names, inputs = torch.tensor(names_for(case, [3, 0, -5, 1])), case.inputs()
    want = fed(case.make(), *inputs).compute()
    inputs[case.target_index] = container(names[inputs[case.target_index]])
    ignored = {"ignore_index": names[case.arguments["ignore_index"]].item()} if "ignore_index" in case.arguments else {}
    assert_same(
        comparable(fed(case.make(class_names=names, **ignored), *inputs).compute()), comparable(want), dtypes=False
    )


def test_ignore_index_and_classes_go_by_numbers_as_names():
    metric = c.MulticlassRecall(class_names=[1, 2, 3], ignore_index=0, classes=[3, 1], average=None)
    metric.update(torch.tensor([1, 1, 3, 2, 3]), torch.tensor([1, 0, 3, 3, 0]))
    assert metric.flat() == {"MulticlassRecall/3": 0.5, "MulticlassRecall/1": 1}
    with pytest.raises(InvalidInputError, match=r"labels must be among \[1, 2, 3\]"):
        metric.update(torch.tensor([1]), torch.tensor([4]))
    metric.reset()
    metric.update(torch.ones(3, 3, device="meta"), torch.ones(3, dtype=torch.long, device="meta"))


def test_digits_as_names_refuse_a_column_of_integers_with_ways_that_work():
    labels, names = pd.Series([1, 2, 3]), list("1234")
    for make, add in (
        (lambda x: c.MulticlassAccuracy(class_names=x), lambda metric, own: metric(own, own)),
        (
            lambda x: lite.ByGroup(c.BinaryAccuracy(), x),
            lambda metric, own: metric([1] * 3, [1] * 3, groups=own).overall,
        ),
    ):
        with pytest.raises(
            InvalidInputError, match=r"For names pass text, or make .* numbers. For positions pass a tensor"
        ):
            add(make(names), labels)
        assert add(make(names), labels.astype(str)) == add(make([1, 2, 3, 4]), labels) == 1
        assert add(make(names), torch.tensor(labels)) == 1


def as_frame(frame, tensor, names, order):
    return frame({names[place]: tensor[:, place].numpy() for place in order})


@every_frame
@pytest.mark.parametrize("case", [x for x in NAMED if x.task != "binary" and not x.has_further_axes], ids=repr)
def test_columns_go_by_class_names_or_else_by_each_other_and_earlier_batches(case, frame):
    names, inputs = names_for(case), case.inputs()
    want = fed(fed(case.make(), *inputs), *inputs).compute()

    def framed(*orders):
        return [as_frame(frame, x, names, order) if x.ndim == 2 else x for x, order in zip(inputs, orders)]

    shuffled = framed([2, 0, 3, 1], [1, 3, 2, 0], [3, 2, 1, 0])
    named = fed(fed(case.make(class_names=names), *shuffled), *shuffled)
    unnamed = pickle.loads(pickle.dumps(fed(case.make(), *framed(*[range(CLASSES)] * 3))))
    for metric in (named, fed(unnamed, *shuffled)):
        assert_same(comparable(metric.compute()), comparable(want))


@every_frame
def test_weights_outputs_and_checkpoints_go_by_column_names_too(frame):
    target, weights = {"a": [1, 1], "b": [1, 1]}, {"b": [0.0, 1.0], "a": [1.0, 0.0]}
    preds = {"b": [0, 1], "a": [1, 0]}
    assert c.MultilabelRecall(2)(frame(preds), frame(target), sample_weight=frame(weights)) == 1
    numbers = {"a": [1.0, 2.0], "b": [5.0, 9.0]}
    swapped = dict(reversed(numbers.items()))
    for make in (
        lambda: lite.MeanSquaredError(num_outputs=2),
        lambda: lite.MultioutputWrapper(lite.MeanSquaredError(), 2),
    ):
        assert fed(make(), frame(swapped), frame(numbers)).compute().tolist() == [0, 0]
        with pytest.raises(ValueError, match="columns differ"):
            fed(make(), frame(numbers), frame(numbers)).merge_state(fed(make(), frame(swapped), frame(swapped)))
    loaded = lite.MeanSquaredError(num_outputs=2)
    loaded.load_state_dict(checkpoint(fed(lite.MeanSquaredError(num_outputs=2), frame(numbers), frame(numbers))))
    loaded.update(frame(numbers), frame(numbers))
    with pytest.raises(InvalidInputError, match="another order than the saved state"):
        loaded.update(frame(swapped), frame(swapped))


@every_frame
def test_every_member_of_a_tree_reads_by_the_names_of_one(frame):
    scores = frame({"dog": [0.1, 0.9, 0.2], "cat": [0.9, 0.1, 0.8]})
    for names, target in ((["cat", "dog"], ["cat", "dog", "cat"]), (["cat", "dog"], [0, 1, 0])):
        members = {"f1": c.MulticlassF1Score(class_names=names), "auroc": lite.Resampled(c.MulticlassAUROC(2))}
        assert fed(lite.MetricCollection(members), scores, target).flat() == {"auroc": 1, "f1": 1}
    members = {"f1": c.BinaryF1Score(class_names=[1, 0]), "auroc": c.BinaryAUROC()}
    assert lite.MetricCollection(members)(torch.tensor([0.9, 0.1]), torch.tensor([0, 1])) == {"auroc": 1, "f1": 1}


@every_frame
def test_a_lone_column_must_not_be_the_negative_class(frame):
    metric, target = c.BinaryAUROC(class_names=["benign", "malignant"]), ["benign", "malignant"]
    assert metric(frame({"malignant": [0.1, 0.9]}), target) == 1
    for scores in (frame({"benign": [0.9, 0.1]}), frame({"benign": [0.9, 0.1]})["benign"]):
        if not isinstance(scores, pa.ChunkedArray):  # It has no name.
            with pytest.raises(InvalidInputError, match="Pass the column 'malignant'"):
                metric(scores, target)


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
@trees_where(lambda tree: tree.leaf.name in ("BinaryF1Score", "MeanMetric") and len(tree.layers) == 1)
def test_columns_give_what_tensors_do_in_every_wrapper(tree, column):
    args, kwargs = tree.arguments(EVERY_ROW)
    if all(isinstance(x, torch.Tensor) and x.ndim == 1 for x in args) and not tree.has("BinaryTargetTransformer"):
        torch.manual_seed(ROWS)
        metric = fed(
            tree.make(), *(column(x.numpy()) for x in args), **{k: column(x.numpy()) for k, x in kwargs.items()}
        )
        assert_same(metric.compute(), tree.feed(tree.make()).compute())


Animal = enum.Enum("Animal", {"CAT": "cat", "DOG": "dog"}, type=str)
Colour = enum.Enum("Colour", ["RED", "BLUE"])
DAYS = [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)]
KINDS_OF_NAMES = {
    "bytes": ([b"a", b"b"], np.array([b"a", b"b"])),
    "text enum": (list(Animal), ["cat", Animal.DOG]),
    "enum": (list(Colour), list(Colour)),
    "interval": (pd.cut([1, 2], 2).categories, pd.Series(pd.cut([1, 2], 2))),
    "uint64": ([2**64 - 1, 2**63], np.array([2**64 - 1, 2**63], np.uint64)),
    "whole float": ([7, 3], pd.Series([7.0, 3.0])),
    "fraction": ([0.1, 1.0], np.array([0.1, 1.0], np.float32)),
    "date": (DAYS, pd.Series(pd.to_datetime(DAYS))),
    "category": (["x", "y"], pl.Series(["x", "y"], dtype=pl.Categorical)),
}


@pytest.mark.parametrize(("names", "column"), KINDS_OF_NAMES.values(), ids=KINDS_OF_NAMES)
def test_any_value_that_a_column_holds_may_be_a_name(names, column):
    assert c.MulticlassRecall(class_names=names)(torch.eye(2), column) == 1
    assert list(lite.ByGroup(c.BinaryAccuracy(), names)([1, 0], [1, 1], groups=column).values()) == [1, 0]
    assert lite.Resampled(c.BinaryAccuracy())([1, 0], [1, 1], cluster=column) == 0.5
    assert fed(lite.Resampled(c.BinaryAccuracy(), names), [1, 0], [1, 1], cluster=column).subset_results()[0].rows == [
        1,
        1,
    ]


def test_empty_text_a_sparse_target_and_a_masked_blank_are_read():
    metric = c.BinaryRecall(class_names=["no", "yes"])
    metric.update(np.zeros(0), np.array([], "U3"))
    assert metric([0.9, 0.1], pd.Series(["yes", None]), mask=[True, False]) == 1
    assert c.MultilabelPrecisionAtK(3, 1)([[0.9, 0.1, 0.3]], csr_matrix([[1, 0, 0]])) == 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: c.BinaryAUROC()(pd.Series(["0,9"]), [1]), "a number that came as text"),
        (
            lambda: c.MulticlassRecall(class_names=["a", "b"])(pd.DataFrame({"a": ["0,9"], "b": ["0,1"]}), ["a"]),
            "as text",
        ),
        (lambda: c.BinaryRecall(class_names=["a", "b"])([1, 1], pl.Series(["a", None])), "a missing value"),
        (lambda: lite.ByGroup(c.BinaryAccuracy(), pd.Series(["A", None]).unique()), "a missing value"),
        (lambda: lite.ByGroup(c.BinaryAccuracy(), 2)([1], [1], groups=torch.tensor([2.0]).bfloat16()), "holds 2.0"),
        (lambda: c.MulticlassAccuracy(2)([0, 2], [0, 1]), "one more class"),
        (lambda: c.MulticlassAccuracy(class_names=["no", "yes"])(["unsure"], ["no"]), "one more class"),
    ],
)
def test_a_refusal_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_one_more_class_counts_a_stray_answer_as_a_miss():
    metric = c.MulticlassAccuracy(average="micro", class_names=["no", "yes", "other"], classes=["no", "yes"])
    assert_close(metric(["yes", "no", "other", "other"], ["yes", "no", "yes", "no"]), 0.5)
