"""Saving and loading. Every release must load the files in data/, which are of each format version."""

import json
import pickle
import warnings

import pytest
import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_model_state_dict, set_model_state_dict

from torchmetrics_lite import (
    CatMetric,
    InvalidInputError,
    MaxMetric,
    MeanMetric,
    MetricCollection,
    classification as c,
    wrappers,
)

from .. import custom
from ..helpers import DATA, assert_same, fed, python
from ..registry import STATISTICS, Case

BINARY = Case("BinaryRecall", {}).inputs()


def persistent(metric):
    metric.persistent(True)
    return metric


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_loads_and_goes_on(version):
    saved = torch.load(DATA / f"states_v{version}.pt", weights_only=True)
    for entry in saved:
        make = (
            getattr(c, entry["class"], None)
            or {k.__name__: k for k in (MeanMetric, MaxMetric, CatMetric)}[entry["class"]]
        )
        loaded, unbroken = make(**entry["arguments"]), make(**entry["arguments"])
        # The large tables are stored sparse, to keep the file small.
        loaded.load_state_dict({key: tensor.to_dense() for key, tensor in entry["state"].items()})
        if version == 2:  # torch.distributed.checkpoint needs the shapes of a new metric to stay as they were.
            for key, tensor in persistent(unbroken).state_dict().items():
                assert tensor.shape == entry["state"][key].shape
        for keywords in entry["keywords"]:
            unbroken.update(*entry["inputs"], **keywords)
        assert_same(fed(loaded, *entry["inputs"]).compute(), fed(unbroken, *entry["inputs"]).compute())
    kinds = {json.loads(bytes(entry["state"]["_manifest"]))["settings"].get("statistic") for entry in saved}
    later = {"WorstRows", "SampleRatios", "UnweightedScores", "BestLabels", "Entities"}
    assert kinds >= {case.make()._built_in.scorer.statistic.saved_name for case in STATISTICS} - later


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


@pytest.mark.exhaustive
def test_resuming_in_a_new_process_equals_an_unbroken_run(tmp_path):
    model, first, second = halves()
    for metric, inputs in zip(model, first):
        metric.update(*inputs)
    saved = model.state_dict()
    want = [fed(metric, *inputs).compute() for metric, inputs in zip(model, second)]
    torch.save(saved, tmp_path / "checkpoint.pt")  # only now, as a saved state must not follow the metric
    python("-c", f"from tests.state.test_checkpoints import resume; resume({str(tmp_path)!r})")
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
    manifest = json.loads(bytes(state["b._manifest"])) | {"version": 5}
    return state | {"b._manifest": torch.tensor(list(json.dumps(manifest).encode()), dtype=torch.uint8)}


def saved_pair(**arguments):
    return fed(
        persistent(MetricCollection({"a": c.BinaryF1Score(), "b": c.BinaryAUROC(**arguments)})), *BINARY
    ).state_dict()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (newer, "format version 5, and this release reads up to 4"),
        (lambda _: saved_pair(ignore_index=-1), "ignore_index is -1 there and null here"),
        (lambda _: saved_pair(thresholds=5), "statistic is .Histogram. there"),
        (lambda state: state | {"b._scores:0": state["b._scores:0"][:-1]}, "truncated"),
        (lambda state: {key: x for key, x in state.items() if key != "b._labels:0"}, "truncated"),
        (lambda state: state | {"b._table": state["b._table"].half()}, "truncated or was altered"),
        (lambda state: state | {"b._manifest": state["b._manifest"][:99]}, "no readable manifest"),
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


def test_version_1_with_list_items_that_are_not_tensors():
    manifest = {"version": 1, "settings": {}, "rank": 0, "touched": True, "updates": 1, "lists": {"names": 3}}
    manifest |= {"plain": {"names.0": "a", "names.2": [1]}, "tensors": {"names.1": ["torch.float32", 2]}}
    encoded = torch.tensor(list(json.dumps(manifest).encode()), dtype=torch.uint8)
    metric = custom.Errors()
    metric.add_state("names", [])
    metric.load_state_dict({"_manifest": encoded, "names.1": torch.ones(2)})
    assert repr(metric.names) == repr(["a", torch.ones(2), [1]])


def holding(metrics):
    return torch.nn.ModuleDict({"layer": torch.nn.Linear(2, 2), "all": torch.nn.ModuleList(map(persistent, metrics))})


def through_distributed_checkpoint(saving, loading, folder):
    """Returns what loading has warned of."""
    dcp.save(get_model_state_dict(saving), checkpoint_id=folder)
    dcp.load(state := get_model_state_dict(loading), checkpoint_id=folder)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        set_model_state_dict(loading, state)
    assert torch.equal(loading.layer.weight, saving.layer.weight)
    return [str(warning.message) for warning in caught]


def through_an_ema(saving, loading, _):
    state = loading.state_dict()
    for ours, theirs in zip(state.values(), saving.state_dict().values(), strict=True):
        ours.copy_(theirs)
    loading.load_state_dict(state)
    return []


@pytest.mark.filterwarnings("ignore:torch.distributed is")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("copy", [through_distributed_checkpoint, through_an_ema])
def test_fixed_size_states_survive_tools_that_copy_into_a_new_state_dict(copy, weighted, tmp_path):
    cases = [case for case in STATISTICS if not case.grows]

    def new():
        pair = MetricCollection([c.BinaryF1Score(), c.BinaryRecall(), custom.Errors()], prefix="val/")
        return holding([*(case.make() for case in cases), pair, MeanMetric()])

    saving, loading = new(), new()
    for metric, case in zip(saving.all, cases):
        inputs = case.inputs(True)
        weights = {"sample_weight": torch.linspace(0, 2, len(inputs[0]))} if weighted and case.weighs else {}
        metric.update(*inputs, **weights)
    for _ in range(10):  # so that the manifest's text grows
        saving.all[-2].update(*BINARY)
        saving.all[-1].update(BINARY[0])
    assert copy(saving, loading, tmp_path) == []
    assert_same([metric.compute() for metric in loading.all], [metric.compute() for metric in saving.all], 0)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_wrappers_survive_a_distributed_checkpoint(tmp_path):
    def new():
        return holding(
            wrap(c.BinaryRecall()) for wrap in (wrappers.Running, wrappers.MinMaxMetric, wrappers.BootStrapper)
        )

    saving, loading = new(), new()
    want = [fed(metric, *BINARY).compute() for metric in saving.all]
    assert through_distributed_checkpoint(saving, loading, tmp_path) == []
    assert_same([metric.compute() for metric in loading.all], want, 0)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_what_a_new_state_dict_has_no_room_for_is_lost(tmp_path):
    def new():
        return holding([c.BinaryAUROC(), custom.Summary(), custom.Errors()])

    saving, loading = new(), new()
    for metric in saving.all:
        for _ in range(50):
            metric.update(*BINARY)
    saving.all[2].errors = torch.tensor(0.5)
    told = through_distributed_checkpoint(saving, loading, tmp_path)
    assert ["NaN until reset" in message for message in told] == [True] * 3
    assert not any(metric.update_called for metric in loading.all)


def test_one_states_manifest_with_anothers_table_is_lost():
    first, second = (fed(persistent(c.BinaryStatScores()), [1], [label]) for label in (0, 1))
    with pytest.warns(UserWarning, match="NaN until reset.*checksum"):
        first.load_state_dict(first.state_dict() | {"_table": second.state_dict()["_table"]})
    assert fed(first, [1], [1]).compute().isnan().all()


def test_a_users_own_saved_state_may_be_edited():
    metric = fed(persistent(custom.Errors()), *BINARY)
    metric.load_state_dict(metric.state_dict() | {"errors": torch.tensor(1000)})
    assert metric.compute() == 1000
