"""Text labels, DataFrames and ids, and the names that come out."""

import io
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn import metrics as sk

from torchmetrics_lite import (
    BootStrapper,
    ByGroup,
    ClasswiseWrapper,
    InvalidInputError,
    MetricCollection,
    Resampled,
    classification as c,
    functional as f,
    table,
)

from ..helpers import assert_close, assert_same, fed
from ..registry import REGISTRY

pd = pytest.importorskip("pandas")

NAMES = ["VF", "F", "M", "L"]
RANDOM = np.random.default_rng(0)
TRUE = RANDOM.integers(4, size=200)
SCORES = (RANDOM.normal(size=(200, 4)) + 2 * np.eye(4)[TRUE]).astype(np.float32)
TEXT, PREDICTED = np.array(NAMES)[TRUE], np.array(NAMES)[SCORES.argmax(1)]
FRAME = pd.DataFrame(SCORES, RANDOM.permutation(200), NAMES)[sorted(NAMES)]
COLUMNS = {
    "list": list,
    "array": np.array,
    "bytes": lambda text: text.astype("S"),
    "objects": lambda text: pd.Series(text, FRAME.index, dtype=object),
    "categorical": lambda text: pd.Categorical(text, ["L", "unused", "M", "VF", "F"]),
    "categories": lambda text: pd.Series(text, dtype="category"),
    "arrow": lambda text: pd.Series(text, dtype="string[pyarrow]"),
}


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
def test_a_frame_as_users_have_it_equals_scikit_learn(kind, dtype):
    target, want = COLUMNS[kind](TEXT), sk.f1_score(TEXT, PREDICTED, labels=NAMES, average=None)
    for preds in (FRAME.astype(dtype), COLUMNS[kind](PREDICTED)):
        assert_close(c.MulticlassF1Score(4, average=None, class_names=NAMES)(preds, target), want)
        assert_close(f.multiclass_f1_score(preds, target, 4, average=None, class_names=NAMES), want)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", [case for case in REGISTRY if case.takes_class_names], ids=repr)
def test_names_change_no_result(case):
    inputs, names = case.inputs(), NAMES[:2] if case.task == "binary" else NAMES
    named = list(inputs)
    if case.task != "multilabel":
        named[case.target_index] = np.array(names)[inputs[case.target_index].numpy()]
    got, want = fed(case.make(class_names=names), *named).compute(), fed(case.make(), *inputs).compute()
    assert_same(case.view(got), case.view(want))


@pytest.mark.parametrize(("odd", "shown"), [("XL", "'XL'"), (None, "nan|None|<NA>")])
def test_an_unknown_or_missing_name_is_a_bad_label_and_is_quoted(odd, shown):
    target, metric = pd.Series([*TEXT[1:], odd], name="obs"), c.MulticlassRecall(class_names=NAMES)
    with pytest.raises(InvalidInputError, match=rf"target \(column 'obs'\) holds ({shown})"):
        metric.update(FRAME, target)
    assert not metric.update_called
    metric.validate_args = False
    with pytest.warns(UserWarning, match="some rows are invalid"):
        assert_close(fed(metric, FRAME, target).compute(), sk.recall_score(TEXT[1:], PREDICTED[:-1], average="macro"))


def test_an_error_names_the_column_and_the_value():
    with pytest.raises(InvalidInputError, match=r"column 'obs'.*'VF'.*class_names"):
        c.MulticlassRecall(4).update([0], pd.Series(["VF"], name="obs"))
    with pytest.raises(InvalidInputError, match=r"target holds NaN.*column 'obs'"):
        c.MulticlassRecall(4).update([0, 1], pd.Series([0, None], dtype="Int64", name="obs"))
    with pytest.raises(InvalidInputError, match=r"column 'b'.*<NA>"):
        c.MultilabelRecall(2).update([[1, 0]], pd.DataFrame({"a": [True], "b": [None]}, dtype="boolean"))
    with pytest.raises(InvalidInputError, match="differ in 'M'"):
        c.MulticlassRecall(class_names=NAMES).update(FRAME.rename(columns={"M": "m"}), TEXT)


def test_names_come_out_everywhere():
    f1 = c.MulticlassF1Score(4, average=None, class_names=NAMES, classes=["L", "F"])
    want = sk.f1_score(TEXT, PREDICTED, labels=["L", "F"], average=None)
    flat = fed(f1, FRAME, TEXT).flat()
    assert flat == pytest.approx({"MulticlassF1Score/L": want[0], "MulticlassF1Score/F": want[1]})
    assert list(ClasswiseWrapper(f1, prefix="f1 ").compute()) == ["f1 L", "f1 F"]
    assert "class L" in str(table({"a": f1})) and "class L" in str(table({"a": fed(Resampled(f1), FRAME, TEXT)}))
    assert [label.get_text() for label in f1.plot()[1].get_yticklabels()] == ["L", "F"]
    matrix = fed(c.MulticlassConfusionMatrix(4, class_names=NAMES), ["F", "F", "L"], ["M", "M", "L"])
    assert matrix.most_confused() == [("M", "F", 2)]
    assert [label.get_text() for label in matrix.plot()[1].get_yticklabels()] == NAMES
    legend = fed(c.MulticlassROC(4, class_names=NAMES), FRAME, TEXT).plot()[1].get_legend()
    assert [text.get_text().split(",")[0] for text in legend.get_texts()][:4] == NAMES


def test_named_members_share_a_state_unless_they_disagree():
    metrics = MetricCollection([c.MulticlassRecall(4), c.MulticlassF1Score(4, class_names=NAMES)])
    assert_close(metrics(PREDICTED, TEXT)["MulticlassRecall"], sk.recall_score(TEXT, PREDICTED, average="macro"))
    assert len(metrics.compute_groups) == 1
    metrics = MetricCollection(
        [c.MulticlassRecall(class_names=sorted(NAMES)), c.MulticlassF1Score(4, class_names=NAMES)]
    )
    with pytest.raises(InvalidInputError, match="class_names"):
        metrics.update(PREDICTED, TEXT)


def test_wrappers_pass_names_and_columns_on():
    class Own(c.MulticlassAccuracy):
        def compute(self):
            return super().compute()

    want, target = sk.accuracy_score(TEXT, PREDICTED), pd.Categorical(TEXT)
    for kind in (c.MulticlassAccuracy, Own):
        metric = kind(average="micro", class_names=NAMES)
        assert_close(ByGroup(metric, 2)(FRAME, target, groups=TRUE % 2).overall, want)
        assert_close(BootStrapper(metric, 20)(FRAME, target)["mean"], want, 0.05)


def test_a_subclass_keeps_its_own_class_names():
    class Own(c.MulticlassF1Score):
        def __init__(self):
            super().__init__(4)
            self.class_names = {0: "background"}

    metric = fed(Own(), SCORES, TRUE).clone()
    assert metric.class_names == {0: "background"}
    assert_close(metric.compute(), sk.f1_score(TRUE, SCORES.argmax(1), average="macro"))


FILES = [f"scans/é {index}$.png" for index in range(200)]


def worst(rows=slice(None), ids=FILES, **options):
    metric = c.MulticlassWorstMistakes(4, 5, class_names=NAMES, **options)
    return fed(metric, FRAME[rows], TEXT[rows], ids=ids[rows])


def test_text_ids_survive_merging_ranks_and_checkpoints():
    want = [FILES[index] for index in worst(ids=range(200)).compute().ids]
    merged, loaded = worst(slice(90)), c.MulticlassWorstMistakes(4, 5)
    merged.merge_state(worst(slice(90, None), [Path(name) for name in FILES]))
    merged.persistent(True)
    torch.save(merged.state_dict(), file := io.BytesIO())
    loaded.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    for metric in (worst(), merged, loaded, pickle.loads(pickle.dumps(merged))):
        assert metric.compute().ids == want
    two_ranks = {"dist_sync_fn": lambda x, group: [x, x], "distributed_available_fn": lambda: True}
    assert worst(**two_ranks).compute().ids == np.repeat(want, 2)[:5].tolist()
    assert isinstance(worst(ids=range(200), **two_ranks).compute().ids, torch.Tensor)


def test_the_worst_mistakes_show_their_names():
    mistakes = worst().compute()
    rows = [FILES.index(name) for name in mistakes.ids]
    frame = mistakes.to_pandas()
    assert (frame["target"].tolist(), frame["predicted"].tolist()) == (TEXT[rows].tolist(), PREDICTED[rows].tolist())
    assert re.search(rf"{re.escape(FILES[rows[0]])} +{TEXT[rows[0]]} +{PREDICTED[rows[0]]}", str(mistakes))
    with pytest.raises(InvalidInputError, match="limit is 255 bytes"):
        worst(slice(1), ["x" * 256])
