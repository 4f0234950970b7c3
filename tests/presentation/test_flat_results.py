"""Flat results of the wrappers, and the manual's recipes for loggers."""

import pytest
import torch
from sklearn import metrics as sk

from torchmetrics_lite import (
    ByGroup,
    CatMetric,
    MetricCollection,
    Resampled,
    RunningMean,
    classification as c,
    wrappers as w,
)

from ..helpers import assert_close, fed, run_from_the_manual

PREDS, TARGET = torch.tensor([1, 1, 0, 0, 0]), torch.tensor([1, 0, 1, 1, 0])
COUNTS = {"tp": 1, "fp": 1, "tn": 1, "fn": 2, "support": 3}


def under(name, numbers, after=""):
    return {f"{name}/{key}{after}": value for key, value in numbers.items()}


def started_tracker(metric):
    tracker = w.MetricTracker(metric, maximize=True)
    tracker.increment()
    return tracker


@pytest.mark.parametrize("wrap", [w.Running, w.LambdaInputTransformer, Resampled, started_tracker])
def test_a_wrapper_that_hands_a_result_on_names_it_as_its_metric_does(wrap):
    assert fed(wrap(c.BinaryStatScores()), PREDS, TARGET).flat() == under("BinaryStatScores", COUNTS)


@pytest.mark.parametrize("wrap", [w.Running, w.LambdaInputTransformer, Resampled])
def test_a_wrapper_in_a_collection_goes_by_its_key(wrap):
    metrics = MetricCollection({"counts": wrap(c.BinaryStatScores())}, prefix="val/")
    assert fed(metrics, PREDS, TARGET).flat() == under("val/counts", COUNTS)


def test_groups_in_a_collection_keep_their_metrics_names():
    metrics = MetricCollection({"site": ByGroup(MetricCollection({"counts": c.BinaryStatScores()}), ["north"])})
    metrics.update(PREDS, TARGET, groups=["north"] * 5)
    assert metrics.flat() == under("site/counts", COUNTS) | under("site/counts", COUNTS, "/north")


def test_values_per_sample_stay_out_within_a_wrapper():
    assert fed(w.Running(c.BinaryRecall(multidim_average="samplewise")), PREDS[None], TARGET[None]).flat() == {}
    assert fed(w.Running(CatMetric()), PREDS).flat() == {}


def test_each_task_is_flat_under_its_name():
    per_image = MetricCollection({"each": c.BinaryRecall(multidim_average="samplewise"), "all": c.BinaryPrecision()})
    metric = w.MultitaskWrapper({"spam": c.BinaryStatScores(), "mask": per_image}, prefix="val_")
    metric.update({"spam": PREDS, "mask": PREDS[None]}, {"spam": TARGET, "mask": TARGET[None]})
    assert metric.flat() == under("val_spam", COUNTS) | {"val_mask/all": 0.5}


def test_each_output_keeps_its_values_per_class():
    metric = w.MultioutputWrapper(c.MulticlassPrecision(2, average=None), num_outputs=2)
    metric.update(torch.stack([PREDS, TARGET], 1), torch.stack([TARGET, TARGET], 1))
    assert metric.flat() == pytest.approx(under("MulticlassPrecision", {"0/0": 1 / 3, "0/1": 0.5, "1/0": 1, "1/1": 1}))


def test_a_running_mean_keeps_its_own_name():
    assert fed(RunningMean(), [1, 2]).flat() == {"RunningMean": 1.5}


def test_extremes_are_flat():
    metric = w.MinMaxMetric(c.BinaryPrecision())
    assert metric.flat(metric(TARGET, TARGET)) == {"raw": 1, "max": 1, "min": 1}
    metric.reset()
    assert fed(metric, PREDS, TARGET).flat() == {"raw": 0.5, "max": 1, "min": 0.5}


@pytest.mark.filterwarnings("ignore")
def test_tensorboard_holds_what_the_recipes_log(tmp_path, monkeypatch):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    scope = run_from_the_manual("training.md", "import torch\n", "import EvalSampler", "SummaryWriter", "lightning")
    inputs, target, site = scope["with_sites"].tensors
    probabilities = scope["model"](inputs).detach().softmax(1)
    labels = probabilities.argmax(1)
    want = {"val/f1": sk.f1_score(target, labels, average="macro"), "val/accuracy": sk.accuracy_score(target, labels)}
    for index, name in enumerate(["cat", "dog", "fox"]):
        want[f"val/auroc/{name}"] = sk.roc_auc_score(target == index, probabilities[:, index])
        want[f"val/report/recall/{name}"] = sk.recall_score(target == index, labels == index)
        want[f"val/report/support/{name}"] = int((target == index).sum())
    for index, name in enumerate(["north", "south"]):
        want[f"val/accuracy/{name}"] = sk.accuracy_score(target[site == index], labels[site == index])

    trainer = scope["trainer"]
    trainer.validate(trainer.lightning_module)  # Without the reset, the supports would double.
    for folder in ("runs/plain", trainer.logger.log_dir):
        events = EventAccumulator(folder).Reload()
        logged = [[event.value for event in events.Scalars(name)] for name in want]
        assert_close(logged, [[value, value] for value in want.values()])
