"""What a release has saved still loads, whole: as a state dict and as a pickle, for every kind of metric."""

import contextlib
import io
import lzma
import pickle

import pytest
import torch

from torchmetrics_lite import MeanMetric, Resampled, classification as c, results, wrappers

from ..helpers import DATA, assert_same, fed
from ..registry import STATISTICS
from ..saved_kinds import KINDS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FILES = [
    pickle.loads(lzma.decompress((DATA / f"every_kind_v{version}.pickle.xz").read_bytes())) for version in (2, 3, 4)
]
SAVED = [pytest.param(name, saved, id=name) for file in FILES for name, saved in file["metrics"].items()]


def outcome(metric):
    """Only an interval shows that each bucket is whole."""
    found = [metric.compute()]
    if isinstance(metric, Resampled):
        with contextlib.suppress(ValueError):  # It has none.
            found.append(metric.confidence_interval())
    return found


@pytest.mark.parametrize(("name", "saved"), SAVED)
def test_a_saved_metric_goes_on_as_an_unbroken_one(name, saved):
    kind = KINDS[name]
    want = outcome(kind.feed(kind.feed(kind.make(), seed=0), seed=1))
    loaded = kind.make()
    loaded.load_state_dict(torch.load(io.BytesIO(saved["state"]), weights_only=True))
    unpickled = pickle.loads(saved["pickle"])
    pickled_again = pickle.loads(pickle.dumps(unpickled))
    for metric in (loaded, unpickled, pickled_again):
        assert type(metric) is type(loaded)
        assert_same(outcome(kind.feed(metric, seed=1)), want, 1e-5)


def test_every_statistic_and_every_wrapper_was_saved():
    assert {*map(repr, STATISTICS), *wrappers.__all__} <= set(FILES[-1]["metrics"])


def test_saved_results_load_and_print_as_they_did():
    loaded = [(pickle.loads(pickled), text) for file in FILES for pickled, text in file["results"]]
    assert [str(result) for result, _ in loaded] == [text for _, text in loaded]
    assert {type(result).__name__ for result, _ in loaded} >= set(results.__all__)


# States of version 2 whose meaning the migration has to complete, as that release saved them.
UNUSUAL = pickle.loads(lzma.decompress((DATA / "unusual_v2.pickle.xz").read_bytes()))


def both_forms(name, new):
    new.load_state_dict(torch.load(io.BytesIO(UNUSUAL[name]["state"]), weights_only=True))
    return new, pickle.loads(UNUSUAL[name]["pickle"])


def test_version_2s_padding_is_no_exact_match():
    for metric in both_forms("one of two right, and two ignored", c.MulticlassExactMatch(3, ignore_index=-1)):
        assert metric.compute() == 0.5
        assert fed(metric, [1, 1], [1, 1]).compute() == 0.75


def test_version_2s_mean_with_nan_values_keeps_its_result_until_more_come():
    for metric in both_forms("100 threes and 12 NaNs", MeanMetric()):
        assert metric.compute() == 3
        assert fed(metric, torch.full((30,), torch.nan)).compute().isnan()


def test_version_2s_interrupted_state_is_nan_until_reset():
    for metric in both_forms("interrupted", c.BinaryRecall()):
        assert metric.compute().isnan()
        metric.reset()
        assert fed(metric, [1], [1]).compute() == 1


def test_version_2s_share_of_rank_1_is_no_whole_stream():
    assert both_forms("of rank 1", c.BinaryRecall())[0].compute().isnan()
