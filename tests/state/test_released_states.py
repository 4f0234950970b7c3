"""What a release has saved still loads, whole: as a state dict and as a pickle, for every kind of metric."""

import contextlib
import io
import lzma
import pickle

import pytest
import torch

from torchmetrics_lite import Resampled, results, wrappers

from ..helpers import DATA, assert_same
from ..registry import STATISTICS
from ..saved_kinds import KINDS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FROZEN = pickle.loads(lzma.decompress((DATA / "every_kind_v2.pickle.xz").read_bytes()))


def outcome(metric):
    """Only an interval shows that each bucket is whole."""
    found = [metric.compute()]
    if isinstance(metric, Resampled):
        with contextlib.suppress(ValueError):  # It has none.
            found.append(metric.confidence_interval())
    return found


@pytest.mark.parametrize("name", FROZEN["metrics"])
def test_a_saved_metric_goes_on_as_an_unbroken_one(name):
    kind, saved = KINDS[name], FROZEN["metrics"][name]
    want = outcome(kind.feed(kind.feed(kind.make(), seed=0), seed=1))
    loaded = kind.make()
    loaded.load_state_dict(torch.load(io.BytesIO(saved["state"]), weights_only=True))
    unpickled = pickle.loads(saved["pickle"])
    pickled_again = pickle.loads(pickle.dumps(unpickled))
    for metric in (loaded, unpickled, pickled_again):
        assert type(metric) is type(loaded)
        assert_same(outcome(kind.feed(metric, seed=1)), want, 1e-5)


def test_every_statistic_and_every_wrapper_was_saved():
    assert {*map(repr, STATISTICS), *wrappers.__all__} <= set(FROZEN["metrics"])


def test_saved_results_load_and_print_as_they_did():
    loaded = [(pickle.loads(pickled), text) for pickled, text in FROZEN["results"]]
    assert [str(result) for result, _ in loaded] == [text for _, text in loaded]
    assert {type(result).__name__ for result, _ in loaded} >= set(results.__all__)
