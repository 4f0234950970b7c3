"""Saving and loading. Every release must load the files in data/, which are of format version 1."""

import json
import pickle

import pytest
import torch

from torchmetrics_lite import CatMetric, InvalidInputError, MaxMetric, MeanMetric, MetricCollection, classification as c

from . import custom
from .helpers import DATA, assert_same, fed, python
from .registry import STATISTICS, Case

BINARY = Case("BinaryRecall", {}).inputs()


def persistent(metric):
    metric.persistent(True)
    return metric


def test_version_1_loads_and_goes_on():
    saved = torch.load(DATA / "states_v1.pt", weights_only=True)
    for entry in saved:
        make = (
            getattr(c, entry["class"], None)
            or {k.__name__: k for k in (MeanMetric, MaxMetric, CatMetric)}[entry["class"]]
        )
        loaded, unbroken = make(**entry["arguments"]), make(**entry["arguments"])
        # The large tables are stored sparse, to keep the file small.
        loaded.load_state_dict({key: tensor.to_dense() for key, tensor in entry["state"].items()})
        for keywords in entry["keywords"]:
            unbroken.update(*entry["inputs"], **keywords)
        assert_same(fed(loaded, *entry["inputs"]).compute(), fed(unbroken, *entry["inputs"]).compute())
    kinds = {json.loads(bytes(entry["state"]["_manifest"]))["settings"].get("statistic") for entry in saved}
    assert kinds >= {type(case.make()._built_in.scorer.statistic).__name__ for case in STATISTICS}


def test_a_pickle_of_version_1_loads_and_goes_on():
    metrics = pickle.loads((DATA / "collection_v1.pickle").read_bytes())
    result = fed(metrics, [0.2, 0.7], [1, 0]).compute()  # It held [0.9, 0.4] for [1, 0].
    assert_same(result, {"BinaryRecall": 0.5, "BinaryPrecision": 0.5, "BinaryAUROC": 0.5}, dtypes=False)


def halves():
    """Metrics of every kind, each with the two halves of an epoch."""
    pairs = [(case.make(), case.inputs(True)) for case in STATISTICS]
    pairs.append((MetricCollection([c.BinaryF1Score(), c.BinaryRecall(), c.BinaryAUROC(), custom.Summary()]), BINARY))
    model = torch.nn.ModuleList(persistent(metric) for metric, _ in pairs)
    return model, [[x[:25] for x in inputs] for _, inputs in pairs], [[x[25:] for x in inputs] for _, inputs in pairs]


def resume(folder):
    model, _, second = halves()
    model.load_state_dict(torch.load(f"{folder}/checkpoint.pt", weights_only=True))
    torch.save([fed(metric, *inputs).compute() for metric, inputs in zip(model, second)], f"{folder}/results.pt")


def test_resuming_in_a_new_process_equals_an_unbroken_run(tmp_path):
    model, first, second = halves()
    for metric, inputs in zip(model, first):
        metric.update(*inputs)
    saved = model.state_dict()
    want = [fed(metric, *inputs).compute() for metric, inputs in zip(model, second)]
    torch.save(saved, tmp_path / "checkpoint.pt")  # only now, as a saved state must not follow the metric
    python("-c", f"from tests.test_checkpoints import resume; resume({str(tmp_path)!r})")
    assert_same(torch.load(tmp_path / "results.pt", weights_only=False), want)


def test_state_is_saved_only_when_asked_for():
    model = torch.nn.Sequential(torch.nn.Linear(1, 1), fed(c.BinaryF1Score(), *BINARY))
    assert list(model.state_dict()) == ["0.weight", "0.bias"]
    old = model.state_dict()
    model[1].persistent(True)
    with pytest.warns(UserWarning, match="holds no state for it"):
        model.load_state_dict(old)
    assert all(isinstance(value, torch.Tensor) for value in model.state_dict().values())


def newer(state):
    manifest = json.loads(bytes(state["b._manifest"])) | {"version": 2}
    return state | {"b._manifest": torch.tensor(list(json.dumps(manifest).encode()), dtype=torch.uint8)}


def saved_pair(**arguments):
    return fed(
        persistent(MetricCollection({"a": c.BinaryF1Score(), "b": c.BinaryAUROC(**arguments)})), *BINARY
    ).state_dict()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (newer, "format version 2, and this release reads up to 1"),
        (lambda _: saved_pair(ignore_index=-1), "ignore_index is -1 there and null here"),
        (lambda _: saved_pair(thresholds=5), "statistic is .Histogram. there"),
        (lambda state: state | {"b._scores.0": state["b._scores.0"][:-1]}, "truncated"),
        (lambda state: {key: x for key, x in state.items() if key != "b._labels.0"}, "truncated"),
        (lambda state: state | {"b._table": state["b._table"].half()}, "truncated or was altered"),
        (lambda state: state | {"b._manifest": state["b._manifest"][:-9]}, "no readable manifest"),
        (lambda state: {key: x for key, x in state.items() if key != "b._manifest"}, "no readable manifest"),
    ],
)
def test_a_state_that_does_not_fit_is_refused_and_changes_nothing(damage, message):
    metrics = fed(MetricCollection({"a": c.BinaryF1Score(), "b": c.BinaryAUROC()}), [0.9, 0.4], [0, 1])
    before = metrics.clone().metric_state
    with pytest.raises(InvalidInputError, match=message):
        metrics.load_state_dict(damage(saved_pair()), strict=False)
    assert_same(metrics.metric_state, before, 0)


def test_list_items_that_are_not_tensors():
    saving, loading = MeanMetric(), MeanMetric()
    for metric in (saving, loading):
        metric.add_state("names", [], persistent=True)
    saving.names += ["a", 1, torch.ones(()), {"b": [2.5]}]
    loading.load_state_dict(saving.state_dict())
    assert repr(loading.names) == repr(saving.names)
    saving.names.append({"c": torch.ones(())})
    with pytest.raises(TypeError, match="State 'names' cannot be saved"):
        saving.state_dict()
