"""`ByGroup` and `Resampled` over the whole registry: each part's value is the plain metric's on that part's rows."""

import math
import pickle
import warnings

import numpy as np
import pytest
import torch
import torchmetrics
from sklearn import metrics as sk

from torchmetrics_lite import (
    ByGroup,
    ClasswiseWrapper,
    InvalidInputError,
    MeanMetric,
    Metric,
    MetricCollection,
    MinMetric,
    Resampled,
    classification as c,
    use_backend,
)
from torchmetrics_lite._resampling import buckets
from torchmetrics_lite._resampling.replicates import Method
from torchmetrics_lite.wrappers.resampled import replicator

from ..helpers import assert_close, assert_same, fed, generator
from ..registry import REGISTRY, ROWS, STATISTICS
from ..stand_in import DEVICE, stand_in

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CPU = torch.device("cpu")
NAMES = ["north", "south", "east"]
SITES = torch.randint(3, (ROWS,), generator=generator(5))
WEIGHTS = torch.rand(ROWS, generator=generator(6), dtype=torch.float64)


def is_refused(case):
    return case.samplewise or "Comparison" in case.name or "Mistakes" in case.name or "num_groups" in case.arguments


every_metric = pytest.mark.parametrize("case", [case for case in REGISTRY if not is_refused(case)], ids=repr)
every_statistic = pytest.mark.parametrize("case", [case for case in STATISTICS if not is_refused(case)], ids=repr)


def plain(case, inputs, rows=slice(None), weights=None, **options):
    keywords = {} if weights is None else {"sample_weight": weights[rows]}
    return fed(case.make(**options), *(x[rows] for x in inputs), **keywords).compute()


@every_metric
def test_a_group_has_the_value_of_its_rows(case):
    inputs = case.inputs(logits=True)
    metric = ByGroup(case.make(), NAMES)
    step = metric(*inputs, groups=SITES)
    for result in (step, metric.compute()):
        assert_same(result.overall, plain(case, inputs))
        assert_same(list(result.values()), [plain(case, inputs, site == SITES) for site in range(3)])
    if not case.has_further_axes:
        assert list(step.rows.values()) == SITES.bincount().tolist()


@every_statistic
def test_batches_weights_merges_pickles_and_checkpoints_add_up(case, device):
    inputs, weights = case.inputs(device=device), WEIGHTS.clone().to(device) if case.weighs else None
    first, second = (ByGroup(case.make(), NAMES) for _ in range(2))
    first.update(*(x[:20] for x in inputs), groups=SITES[:20])
    first = pickle.loads(pickle.dumps(first))
    for rows in (slice(20, 21), slice(21, 21), slice(21, None)):
        weighing = {"sample_weight": weights[rows]} if case.weighs else {}
        second.update(*(x[rows] for x in inputs), groups=SITES[rows], **weighing)
    second.persistent(True)
    loaded = ByGroup(case.make(), NAMES).to(device)
    loaded.load_state_dict(second.state_dict())
    first.merge_state(loaded)
    if case.weighs:
        weights[:20] = 1
    result = first.compute()
    assert_same(list(result.values()), [plain(case, inputs, site == SITES, weights) for site in range(3)])
    assert sum(result.rows.values()) == (3 * ROWS if case.has_further_axes else ROWS)
    first.reset()
    assert sum(first.compute().rows.values()) == 0


@every_statistic
def test_an_unknown_group_is_a_bad_row(case):
    inputs, sites = case.inputs(), SITES.where(torch.arange(ROWS) % 7 > 0, 3)
    metric = ByGroup(case.make(), NAMES)
    with pytest.raises(InvalidInputError, match="groups holds 3, which is not among"):
        metric.update(*inputs, groups=sites)
    assert not metric.update_called
    lenient = fed(ByGroup(case.make(validate_args=False), NAMES), *inputs, groups=sites).compute()
    assert_same(lenient.overall, plain(case, inputs, sites < 3))


@every_statistic
@pytest.mark.parametrize("weighted", [False, True])
def test_a_replicate_has_the_value_of_the_other_buckets(case, weighted):
    inputs, weights = case.inputs(logits=True), WEIGHTS if weighted and case.weighs else None
    if "auto" not in repr(case):  # Its bins cannot tell a tie.
        inputs[0] = inputs[0].round(decimals=1)
    cluster = torch.arange(ROWS) // 2
    metric = fed(Resampled(case.make(), 4), *inputs, cluster=cluster, sample_weight=weights)
    assert_same(case.view(metric.compute()), case.view(plain(case, inputs, weights=weights)))
    bucket = buckets.of_clusters("", cluster, 4, 0, CPU)
    (partition,) = metric.subset_results()
    _, *left_out = partition.precise_values(slice(0, 4), 4, None)
    for index, value in enumerate(left_out):
        want = plain(case, inputs, bucket != index, weights)
        if isinstance(want, torch.Tensor):
            assert_same(value, want, dtypes=False)


@pytest.mark.parametrize("average", ["micro", "weighted"])
def test_replicates_of_an_averaged_area_within_groups(average):
    scores, target = torch.randn(ROWS, 3, generator=generator()).round(decimals=1), torch.arange(ROWS) % 3
    metric = Resampled(ByGroup(c.MulticlassAUROC(3, average), NAMES), buckets=5)
    metric.update(scores, target, groups=SITES, cluster=torch.arange(ROWS))
    bucket = buckets.of_clusters("", torch.arange(ROWS), 5, 0, CPU)
    found = replicator(metric, metric.subset_results(), Method())(1)[None]
    for index, value in enumerate(found.varied):
        rows = (SITES == 1) & (bucket != index)
        assert_close(value, c.MulticlassAUROC(3, average)(scores[rows], target[rows]))
    intervals = metric.confidence_interval()
    assert_close([one.value for one in intervals.values()], list(metric.compute().values()))


def test_a_collection_by_group_against_scikit_learn():
    pd = pytest.importorskip("pandas")
    preds, target = torch.rand(ROWS, generator=generator()), torch.arange(ROWS) % 2
    members = {"auroc": c.BinaryAUROC(), "loss": c.BinaryLogLoss(), "f1": c.BinaryF1Score(), "r": c.BinaryRecall()}
    metric = ByGroup(MetricCollection(members, prefix="val/"), [*NAMES, "west"])
    result = fed(metric, preds, target, groups=pd.Series([NAMES[site] for site in SITES], dtype="category")).compute()
    oracles = {"auroc": sk.roc_auc_score, "loss": sk.log_loss, "f1": lambda t, p: sk.f1_score(t, p > 0.5)}
    for key, oracle in oracles.items():
        want = {name: oracle(target[site == SITES], preds[site == SITES]) for site, name in enumerate(NAMES)}
        assert_close([result.groups[name]["val/" + key] for name in NAMES], list(want.values()))
        assert result.worst("val/" + key)[0] == (max if key == "loss" else min)(want, key=want.get)
        assert_close(result.gap("val/" + key), np.ptp(list(want.values())))
    assert result.rows["west"] == 0
    assert all(map(math.isnan, result["west"].values()))
    assert len(metric.parts.compute_groups) == 3
    with pytest.raises(ValueError, match="Pass one of"):
        result.worst()


@pytest.mark.parametrize("kind", [c.BinaryAccuracy, c.BinaryLogLoss, lambda **k: c.BinaryAUROC(thresholds=5, **k)])
def test_the_whole_stream_decides_whether_scores_are_logits(kind):
    result = fed(ByGroup(kind(), 2), [0.2, 0.4, -3, 4], [1, 0, 0, 1], groups=[0, 0, 1, 1]).compute()
    assert_same(result[0], kind(from_logits=True)([0.2, 0.4], [1, 0]))


def test_names_may_be_numbers_and_an_unknown_one_is_named():
    metric = ByGroup(c.BinaryRecall(), [2, 1])
    assert fed(metric, [1, 0], [1, 1], groups=torch.tensor([1, 2])).compute().groups == {2: 0, 1: 1}
    with pytest.raises(InvalidInputError, match="'wets', which is not among"):
        ByGroup(c.BinaryRecall(), NAMES).update([1], [1], groups=["wets"])
    with pytest.raises(InvalidInputError, match="one for each sample"):
        metric.update([1, 0], [1, 1], groups=[1])
    with pytest.raises(ValueError, match="same groups"):
        metric.merge_state(ByGroup(c.BinaryRecall(), [1, 2]))


def test_doubts_name_their_group_and_names_stay_text():
    metric = fed(ByGroup(c.BinaryAUROC(), ["<b>$a$\n", "b"]), [0.1, 0.9, 0.4], [0, 1, 1], groups=[0, 0, 1])
    with pytest.warns(UserWarning, match="BinaryAUROC, group 'b': "):
        result = metric.compute()
    assert "&lt;b&gt;" in result._repr_html_()
    assert len(str(result).splitlines()) == 4
    assert metric.plot()[1].get_yticklabels()[0].get_text() == r"<b>\$a\$ (2)"


class HalfAccuracy(c.BinaryAccuracy):
    def compute(self):
        return super().compute() / 2


@pytest.mark.parametrize("kind", [MeanMetric, MinMetric, torchmetrics.MeanSquaredError, HalfAccuracy])
def test_a_metric_of_any_other_kind(kind):
    preds, target = torch.rand(ROWS, generator=generator()).where(SITES > 0, -2), torch.arange(ROWS) % 2
    inputs = [preds] if kind is MinMetric else [preds, target]

    def want(rows):
        return fed(kind(from_logits=True) if kind is HalfAccuracy else kind(), *(x[rows] for x in inputs)).compute()

    metric, other = ByGroup(kind(), NAMES), ByGroup(kind(), NAMES)
    step = metric(*(x[:30] for x in inputs), groups=SITES[:30])
    assert_same(step.overall, want(slice(30)))
    metric.merge_state(fed(other, *(x[30:] for x in inputs), groups=SITES[30:]))
    result = metric.clone().compute()
    assert_same([result.overall, *result.values()], [want(SITES >= 0), *(want(site == SITES) for site in range(3))])
    assert list(result.rows.values()) == SITES.bincount().tolist()
    assert_close(fed(Resampled(kind(), 4), *inputs).confidence_interval().value, result.overall)


class Latest(Metric):
    def __init__(self):
        super().__init__()
        self.add_state("value", torch.tensor(0.0))

    def update(self, value):
        self.value = value

    def compute(self):
        return self.value


@pytest.mark.parametrize("wrap", [lambda metric: ByGroup(metric, 2), Resampled])
def test_what_is_refused(wrap):
    refused = {
        "groups or two models": [c.BinaryFairness(2), c.BinaryComparison()],
        "samplewise": [c.BinaryF1Score(multidim_average="samplewise")],
        "states merge": [Latest()],
        "plain metric": [Resampled(c.BinaryRecall())],
    }
    for message, metrics in refused.items():
        for metric in metrics:
            with pytest.raises(ValueError, match=message):
                wrap(metric)


def test_a_collection_gets_intervals_for_all_but_its_curves():
    members = {
        "each": ClasswiseWrapper(c.MulticlassRecall(3, average=None), prefix="r"),
        "f1": c.MulticlassF1Score(3, average=None),
        "point": c.MulticlassRecallAtFixedPrecision(3, 0.3),
        "roc": c.MulticlassROC(3),
    }
    inputs = torch.randn(ROWS, 3, generator=generator()), SITES
    metric = fed(Resampled(MetricCollection(members)), *inputs)
    intervals, result = metric.confidence_interval(), metric.compute()
    assert_same(result, fed(MetricCollection(members), *inputs).compute())
    assert list(intervals) == ["r0", "r1", "r2", "f1", "point"]
    assert_close([intervals["f1"].value, intervals["point"].value], torch.stack([result["f1"], result["point"][0]]))
    with pytest.raises(ValueError, match="no interval"):
        fed(Resampled(c.MulticlassROC(3)), *inputs).confidence_interval()


def test_the_interval_does_not_depend_on_batches_order_or_a_checkpoint():
    preds, target = torch.rand(300, generator=generator()), torch.arange(300) % 2
    cluster, order = np.arange(300) // 3 - 50, torch.randperm(300, generator=generator())
    shuffled, resumed = Resampled(c.BinaryF1Score()), Resampled(c.BinaryF1Score())
    for rows in order.split(70):
        shuffled.update(preds[rows], target[rows], cluster=cluster[rows])
    assert shuffled.confidence_interval() == fed(resumed, preds, target, cluster=cluster).confidence_interval()
    stopped = fed(Resampled(c.BinaryF1Score()), preds[:77], target[:77])
    stopped.persistent(True)
    resumed.load_state_dict(stopped.state_dict())
    whole = fed(Resampled(c.BinaryF1Score()), preds, target)
    assert fed(resumed, preds[77:], target[77:]).confidence_interval() == whole.confidence_interval()
    with pytest.raises(InvalidInputError, match="seed"):
        Resampled(c.BinaryF1Score(), seed=1).load_state_dict(stopped.state_dict())


def test_buckets_follow_their_definition_and_fill_evenly():
    def bucket(number):
        mixed = (number + 0x9E3779B97F4A7C15) * 0xD6E8FEB86659FD93 % 2**64
        return ((mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 % 2**64 >> 33) * 64 >> 31

    ids = [0, 1, -1, 2**63 - 1, -(2**63), 12345]
    assert buckets.of_clusters("", ids, 64, 0, CPU).tolist() == list(map(bucket, ids))
    for step in (1, 64, 2**32):
        sizes = buckets.of_clusters("", torch.arange(64_000) * step, 64, 0, CPU).bincount()
        assert 850 < sizes.min() <= sizes.max() < 1150
    positions = buckets.of_positions(0, 200_000, 64, 0, CPU)
    assert positions[:640].bincount().tolist() == [10] * 64
    assert torch.equal(positions[131_000:], buckets.of_positions(131_000, 69_000, 64, 0, CPU))


@every_statistic
@pytest.mark.exhaustive
def test_an_update_on_a_device_never_waits(case):
    inputs = case.inputs()
    with use_backend("torch"), warnings.catch_warnings(), stand_in() as log:
        *inputs, sites = (x.to(DEVICE) for x in (*inputs, SITES))
        by_group, resampled = fed(ByGroup(case.make(), 3), *inputs, groups=sites), fed(Resampled(case.make()), *inputs)
        log.clear()
        by_group.update(*inputs, groups=sites)
        if type(by_group.parts["metric"]._built_in.scorer.statistic).__name__ == "PartitionedTable":
            assert log.launches == ["kernel"]
        resampled.update(*inputs)
        resampled.update(*inputs, cluster=sites)
        assert log.syncs == []
        assert_same(
            by_group.compute().rows,
            fed(fed(ByGroup(case.make(), 3), *case.inputs(), SITES), *case.inputs(), SITES).compute().rows,
        )


def test_a_number_among_text_names_is_a_name_in_every_batch():
    metric = fed(ByGroup(c.BinaryAccuracy(), [1, 2, "3+"]), [1, 1], [1, 0], groups=[1, 2])
    assert fed(metric, [1, 1], [1, 1], groups=[1, "3+"]).compute().rows == {1: 2, 2: 1, "3+": 1}


def test_cluster_ids_may_be_hashes_but_not_missing():
    metric = fed(Resampled(c.BinaryAccuracy()), [1, 0], [1, 1], cluster=np.array([2**63 + 5, 3], dtype=np.uint64))
    with pytest.raises(InvalidInputError, match="cluster"):
        metric.update([1, 1, 1], [1, 1, 1], cluster=["a", None, "b"])
    assert metric.compute() == 0.5


def test_one_weight_for_a_batch_reaches_every_bucket():
    metric = fed(Resampled(MeanMetric(), 4), torch.tensor([1.0, 2.0, 3.0]), 2.0)
    assert fed(metric, torch.tensor([9.0])).compute() == 3


def test_a_collection_holds_groups_beside_buckets_and_refuses_a_batch_for_all():
    members = {"all": c.BinaryAccuracy(), "ci": Resampled(c.BinaryAccuracy()), "by": ByGroup(c.BinaryAccuracy(), 2)}
    metrics = fed(MetricCollection(members), [1, 1], [1, 0], groups=[0, 1], cluster=[4, 5])
    with pytest.raises(InvalidInputError, match="not counted"):
        metrics.update([1, 1], [1, 1], groups=[0, 5])
    assert metrics.flat() == {"all": 0.5, "by": 0.5, "by/0": 1, "by/1": 0, "ci": 0.5}


def test_a_persistent_metric_stays_so_within_groups():
    inner = c.BinaryAccuracy()
    inner.persistent(True)
    resumed = ByGroup(inner, 2)
    resumed.load_state_dict(fed(ByGroup(inner, 2), [1, 0], [1, 1], groups=[0, 1]).state_dict())
    assert resumed.compute().rows == {0: 1, 1: 1}


def test_numbered_groups_and_numbered_classes_keep_their_flat_keys_apart():
    metric = fed(ByGroup(c.ClassificationReport(task="binary"), 2), [1, 0, 1, 0], [1, 1, 0, 0], groups=[0, 0, 1, 1])
    flat = metric.flat()
    assert (flat["ClassificationReport/precision/1"], flat["ClassificationReport/precision/1/group_0"]) == (0.5, 1)
