"""What the docs promise of a metric holds for every tree of them. state/ranks.py has the law for several ranks."""

import copy
import inspect
import io
import json
import math
import pickle
import pickletools
import warnings

import matplotlib.pyplot as plt
import pytest
import torch

import torchmetrics_lite as lite
from torchmetrics_lite import InvalidInputError, wrappers

from ..compositions import EVERY_ROW, LAYERS, is_ours, trees_where
from ..helpers import assert_same, fed

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIRST, SECOND = EVERY_ROW[:25], EVERY_ROW[25:]
every_tree = trees_where()


def is_repeatable(tree):
    return not tree.has("BootStrapper")


def checks_labels(tree):
    """A random draw may miss a bad label, and a transformer mends it."""
    return tree.leaf.target is not None and not tree.has("BootStrapper", "BinaryTargetTransformer")


def takes_masks(tree):
    return "mask" in inspect.signature(tree.leaf.make().update).parameters


def saved(metric):
    metric.persistent(True)
    torch.save(metric.state_dict(), file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def test_every_wrapper_is_a_layer():
    assert {layer.name for layer in LAYERS} == {*wrappers.__all__, "ByGroup", "Resampled", "MetricCollection"}


@trees_where(is_repeatable)
def test_any_batching_gives_the_plain_metrics_result(tree):
    metric = tree.feed(tree.feed(tree.make(), EVERY_ROW[:3]), EVERY_ROW[3:25])
    args, kwargs = tree.arguments(SECOND)
    assert_same(tree.leaf_result(metric(*args, **kwargs)), tree.leaf.result(SECOND), 1e-5)
    assert_same(tree.leaf_result(metric.compute()), tree.leaf.result(), 1e-5)
    metric.reset()
    assert_same(tree.leaf_result(tree.feed(metric, FIRST).compute()), tree.leaf.result(FIRST), 1e-5)


@trees_where(lambda tree: is_repeatable(tree) and takes_masks(tree) and not tree.leaf.samplewise)
def test_a_mask_reaches_every_metric(tree):
    metric = tree.feed(tree.make(), mask=EVERY_ROW < 25)
    assert_same(tree.leaf_result(metric.compute()), tree.leaf.result(FIRST), 1e-5)


@trees_where(lambda tree: not takes_masks(tree) and not tree.has("MetricCollection"))
def test_a_mask_that_a_metric_cannot_take_is_refused(tree):
    with pytest.raises((TypeError, InvalidInputError), match="mask"):
        tree.feed(tree.make(), mask=EVERY_ROW < 25)


@trees_where(checks_labels)
def test_a_refused_batch_changes_nothing_and_validate_args_lets_it_in(tree):
    metric = tree.feed(tree.make(), FIRST)
    args, kwargs = tree.arguments(SECOND, label=9)
    for add in (metric.update, metric):
        with pytest.raises(InvalidInputError, match="not counted"):
            add(*args, **kwargs)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_same(metric.compute(), tree.feed(tree.make(), FIRST).compute())
    assert not [warning for warning in caught if "interrupted" in str(warning.message)]
    metric.validate_args = False
    metric.update(*args, **kwargs)
    metric.compute()
    assert metric.skipped_rows > 0


@trees_where(is_ours)
def test_a_refused_checkpoint_changes_nothing(tree):
    metric, state = tree.feed(tree.make(), FIRST), saved(tree.feed(tree.make(), SECOND))
    before = saved(metric)
    last = [key for key in state if key.endswith("_manifest")][-1]
    manifest = json.loads(bytes(state[last].tolist())) | {"version": 99}
    state[last] = torch.tensor(list(json.dumps(manifest).encode()), dtype=torch.uint8)
    with pytest.raises(InvalidInputError, match="version"):
        metric.load_state_dict(state)
    assert_same(saved(metric), before, 0)


@every_tree
def test_a_copy_a_pickle_and_a_checkpoint_go_on_as_the_original(tree):
    metric, loaded = tree.feed(tree.make(), FIRST), tree.make()
    resumed = [copy.deepcopy(metric), pickle.loads(pickle.dumps(metric)), loaded]
    loaded.load_state_dict(saved(metric))
    want = tree.feed(metric, SECOND).compute()
    for twin in resumed:
        assert_same(tree.feed(twin, SECOND).compute(), want, 1e-6)


@trees_where(is_ours)
def test_a_pickle_names_no_private_class(tree):
    texts = {text for _, text, _ in pickletools.genops(pickle.dumps(tree.feed(tree.make()))) if isinstance(text, str)}
    private = {text for text in texts if text.startswith("torchmetrics_lite.") and "._" in text}
    assert private == {"torchmetrics_lite._metric_state.store"}
    assert "unpickled_store" in texts
    assert not texts & {"Store", "Slot"}


@trees_where(lambda tree: is_repeatable(tree) and not tree.has("Running", "MetricTracker"))
def test_merging_equals_concatenating(tree):
    first, second = tree.feed(tree.make(), FIRST), tree.feed(tree.make(), SECOND)
    first.merge_state(second)
    assert_same(tree.leaf_result(first.compute()), tree.leaf.result(), 1e-5)
    assert_same(tree.leaf_result(second.compute()), tree.leaf.result(SECOND), 1e-5)


def takes_weights(tree):
    """A collection passes over a keyword that resembles none of its members'."""
    return tree.leaf.name == "MeanMetric" or "sample_weight" in inspect.signature(tree.leaf.make().update).parameters


@trees_where(lambda tree: takes_weights(tree) or not tree.has("MetricCollection"))
def test_a_misspelt_keyword_is_named(tree):
    misspelt = "wieght" if tree.leaf.name == "MeanMetric" else "sample_wieght"
    with pytest.raises(TypeError, match=misspelt):
        tree.feed(tree.make(), **{misspelt: 1.0})


@every_tree
def test_an_option_reaches_every_metric(tree):
    metric = tree.make()
    metric.sync_on_compute = False
    held = [module for module in metric.modules() if isinstance(module, lite.Metric)]
    assert [module.sync_on_compute for module in [metric, *held]] == [False] * (1 + len(held))


@trees_where(is_ours)
def test_a_synced_state_is_only_read(tree):
    metric = tree.feed(tree.make(), FIRST)
    want = copy.deepcopy(metric).compute()
    with metric.sync_context():
        assert_same(metric.compute(), want)
        with pytest.raises(RuntimeError, match="unsync"):
            tree.feed(metric, SECOND)
    assert_same(metric.compute(), want)


def rounded(numbers):
    return {round(number, 4) for number in numbers if not math.isnan(number)}


def flat_of_leaf(tree):
    leaf, result = tree.leaf.make(), tree.leaf.result()
    return leaf.flat(result) if hasattr(leaf, "flat") else {"value": float(result)}


@every_tree
def test_flat_has_the_plain_metrics_numbers(tree):
    flat, own = tree.feed(tree.make()).flat(), flat_of_leaf(tree)
    assert {type(number) for number in flat.values()} <= {float}
    if not own:
        assert not flat
    elif is_repeatable(tree):
        assert rounded(own.values()) <= rounded(flat.values())


def table_values(metric):
    try:
        entries = lite.table({"model": metric}).entries
    except ValueError as error:
        assert "has no score" in str(error) or "no interval" in str(error)
        return set()
    assert not any(entry.low > entry.high for entry in entries)
    return rounded(entry.value for entry in entries)


def resamples_several_axes(tree):
    return tree.is_outermost("Resampled") and len(tree.shape or ()) > 1


@trees_where(is_repeatable)
def test_a_table_has_the_plain_metrics_scores_or_says_that_it_has_none(tree):
    own = table_values(fed(tree.leaf.make(), *tree.leaf.inputs()))
    got = table_values(tree.feed(tree.make()))
    if getattr(result := tree.leaf.result(), "shape", None) == ():
        assert own == rounded([float(result)])
    assert own <= got if own and not resamples_several_axes(tree) else not got


@pytest.mark.exhaustive
@every_tree
def test_it_prints_and_draws_or_says_why_not(tree):
    metric = tree.feed(tree.make())
    assert type(metric).__name__ in repr(metric)
    assert "object at" not in str(metric.compute())
    try:
        metric.plot()
    except ValueError as error:
        assert "can be drawn" in str(error) or "can only be drawn" in str(error)
        assert getattr(tree.leaf.result(), "shape", None) != () or tree.has("MultioutputWrapper")
    else:
        assert all(ax.has_data() or ax.tables for number in plt.get_fignums() for ax in plt.figure(number).axes[:1])
        assert plt.get_fignums()
    finally:
        plt.close("all")


@trees_where(is_ours)
def test_one_that_is_built_on_the_meta_device_works(tree):
    with torch.device("meta"):
        metric = tree.make()
    assert_same(tree.feed(metric.to("cpu")).compute(), tree.feed(tree.make()).compute())
