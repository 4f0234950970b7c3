"""Checks that every rank of a gloo group runs. Start it as `python -m tests.state.ranks FOLDER checks`, or `laws`."""

import datetime
import math
import pickle
import sys
import tempfile
import time
import warnings
from functools import partial
from unittest import mock

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp

from torchmetrics_lite import (
    ByGroup,
    CatMetric,
    ClasswiseWrapper,
    InvalidInputError,
    MaxMetric,
    MeanMetric,
    MetricCollection,
    MinMaxMetric,
    MultioutputWrapper,
    R2Score,
    Resampled,
    RunningSum,
    SpearmanCorrCoef,
    classification as c,
)
from torchmetrics_lite._metric_state import collectives
from torchmetrics_lite._metric_state.store import Store
from torchmetrics_lite.distributed import EvalSampler
from torchmetrics_lite.utilities.distributed import gather_all_tensors

from .. import custom
from ..compositions import EVERY_ROW, few_trees, is_ours
from ..helpers import assert_close, assert_same, fed, heard
from ..registry import REGISTRY, STATISTICS, Case
from . import disagreeing_ranks

SHARES = [slice(0, 7), slice(7, 60), slice(0, 0)]  # uneven, and the last rank sees nothing
BINARY, MULTICLASS = Case("BinaryRecall", {}).inputs(), Case("MulticlassRecall", {}).inputs()


def fed_share(metric, inputs, rank, **keywords):
    if rank < 2:
        metric.update(*(x[SHARES[rank]] for x in inputs), **{key: x[SHARES[rank]] for key, x in keywords.items()})
    return metric


def alone(make, *inputs, **keywords):
    return fed(make(sync_on_compute=False), *inputs, **keywords).compute()


def without_ids(cases):
    return [case for case in cases if "Mistakes" not in case.name]


def several_outputs_with_a_rank_that_saw_none(rank):
    inputs = torch.randn(2, 60, 3, generator=torch.Generator().manual_seed(0))
    for gather in (None, gather_all_tensors):
        for make in (partial(R2Score, multioutput="raw_values"), partial(SpearmanCorrCoef, 3)):
            assert_same(fed_share(make(dist_sync_fn=gather), inputs, rank).compute(), alone(make, *inputs))


def ranks_must_name_their_classes_alike_if_they_do(rank):
    for make in (c.BinaryRecall, lambda **names: MetricCollection([c.BinaryF1Score(), c.BinaryRecall(**names)])):
        fed(make(class_names=[None, ["a", "b"], ["a", "b"]][rank]), *BINARY).compute()
        with pytest.raises(InvalidInputError, match="class_names differ"):
            fed(make(class_names=[None, ["a", "b"], ["b", "a"]][rank]), *BINARY).compute()


def a_pickle_counts_once_however_many_ranks_load_it(rank):
    with mock.patch.object(dist, "is_initialized", return_value=False):
        members = [c.BinaryStatScores(), c.BinaryAUROC(), custom.Errors(), Resampled(c.BinaryRecall())]
        metrics = fed(MetricCollection(members), *BINARY)
        saved, want = pickle.dumps(metrics), metrics.compute()
    assert_same(pickle.loads(saved).compute(), want)


def one_rank_alone_may_ask_a_copy(rank):
    metrics = fed_share(MetricCollection([c.BinaryStatScores(), Resampled(c.BinaryAUROC())]), BINARY, rank)
    want = metrics.compute()
    if rank == 0:
        assert_same(metrics.clone().compute(), want)


def the_same_rows_on_every_rank_get_no_interval(rank):
    gathered = Case("BinaryRecall", {}).inputs(rows=1000)
    for make in (c.BinaryAUROC, c.BinaryAccuracy, lambda **options: Resampled(c.BinaryLogLoss(), **options)):
        with pytest.raises(InvalidInputError, match="sync_on_compute=False"):
            fed(make(), *gathered).confidence_interval()
        fed(make(sync_on_compute=False), *gathered).confidence_interval()
        fed(make(), *Case("BinaryRecall", {}).inputs(rows=1000, seed=rank)).confidence_interval()
    perfect = torch.arange(1000) % 2
    assert fed(c.BinaryAccuracy(), perfect, perfect).confidence_interval().value == 1


def a_rank_that_waits_says_for_what(rank):
    metric = fed(c.BinaryRecall(), *BINARY)
    time.sleep(0.5 * (rank > 0))
    with mock.patch.object(collectives, "PATIENCE", 0.2):
        told = heard(metric.compute)[1]
    assert rank or (len(told) == 1 and "Every rank must call compute" in told[0])


def the_worst_mistakes_of_all_ranks(rank):
    ids = torch.arange(len(MULTICLASS[1]))
    metric = fed_share(c.MulticlassWorstMistakes(4, 5), MULTICLASS, rank, ids=ids)
    assert_same(metric.compute(), alone(lambda **options: c.MulticlassWorstMistakes(4, 5, **options), *MULTICLASS))


def every_metric_gives_the_result_of_one_process(rank):
    for case in without_ids(REGISTRY):
        # Only rank 1 can tell that these are logits, and rank 0 holds them in another dtype.
        inputs = case.inputs(True)
        inputs[0][:7] = inputs[0][:7].sigmoid().bfloat16()
        metric = fed_share(case.make(), [inputs[0].bfloat16() if rank == 0 else inputs[0], *inputs[1:]], rank)
        assert_same(metric.compute(), alone(case.make, *inputs))
        metric.update(*(x[: 5 * (rank == 2)] for x in inputs))
        assert_same(metric.compute(), alone(case.make, *(torch.cat([x, x[:5]]) for x in inputs)))


def float64_on_one_rank(rank):
    for case in without_ids(STATISTICS):
        inputs = case.inputs()
        wide = [inputs[0].double(), *inputs[1:]]
        assert_same(fed_share(case.make(), wide if rank else inputs, rank).compute(), alone(case.make, *wide), 1e-5)


def only_some_ranks_weigh(rank):
    weights = torch.cat([torch.ones(7), torch.linspace(0, 3, 53)])
    for case in (case for case in STATISTICS if case.weighs):
        metric = fed_share(case.make(), case.inputs(), rank, **({"sample_weight": weights} if rank else {}))
        assert_same(metric.compute(), alone(case.make, *case.inputs(), sample_weight=weights))


def subclasses_and_aggregators(rank):
    for kind in (custom.Summary, custom.Errors, custom.FlippedF1, custom.FalsePositives):
        assert_same(fed_share(kind(), BINARY, rank).compute(), alone(kind, *BINARY), 1e-5)
    for kind in (MeanMetric, MaxMetric, CatMetric):
        assert_same(fed_share(kind(), BINARY[:1], rank).compute(), alone(kind, BINARY[0]))
    assert fed(custom.MeanOfBatches(), torch.tensor([float(rank)]), None).compute() == 1
    assert fed(custom.Smoothed(), torch.tensor([10.0 * rank]), None).compute().tolist() == [0, 1, 2]


def a_collection_costs_a_handshake_and_one_collective_per_dtype(rank):
    def make(**options):
        kinds = c.MulticlassF1Score, c.MulticlassRecall, c.MulticlassConfusionMatrix, c.MulticlassLogLoss
        wrapped = ClasswiseWrapper(c.MulticlassPrecision(4, average=None, **options))
        return MetricCollection([wrapped, c.MulticlassROC(4, 5, **options), *(kind(4, **options) for kind in kinds)])

    metrics, weights = make(), torch.linspace(0, 1, 60)
    for keywords in ({}, {"sample_weight": weights}):
        fed_share(metrics, MULTICLASS, rank, **keywords)
        with (
            mock.patch.object(dist, "all_reduce", wraps=dist.all_reduce) as reduce,
            mock.patch.object(dist, "all_gather", wraps=dist.all_gather) as gather,
        ):
            result = metrics.compute()
        assert ([call.args[0].dtype for call in reduce.call_args_list], gather.call_count) == (
            [torch.int64, torch.float64],
            1,
        )
        assert_same(result, alone(make, *MULTICLASS, **keywords))
        for metric in metrics.values():  # As Lightning does. The rank that sees nothing does not share again.
            metric.reset()


def ranks_that_share_differently(rank):
    metrics = fed_share(MetricCollection({name: c.BinaryStatScores() for name in "abc"}), BINARY, rank)
    if rank == 1:
        metrics["b"].update([1], [1])
    want = alone(c.BinaryStatScores, *BINARY)
    want = {"a": want, "b": want + torch.tensor([1, 0, 0, 0, 1]), "c": want}
    assert_same({name: metric.compute() for name, metric in metrics.clone().items()}, want)
    assert_same(metrics.compute(), want)


def bad_labels_raise_on_every_rank(rank):
    for kind in (c.BinaryAccuracy, c.BinaryAUROC, c.BinaryLogLoss):
        metric = fed_share(kind(), BINARY, rank)
        if rank == 1:
            metric.update([0.5, 0.5], [2, 7])
        with pytest.raises(InvalidInputError, match="2 rows are invalid"):
            metric.compute()
        if rank == 0:
            metric.validate_args = False
            assert_same(metric.compute(), alone(kind, *BINARY))


def every_rank_learns_of_one_ranks_pixels(rank):
    for metric in (c.BinaryRecall(), MetricCollection([c.BinaryRecall(), c.BinaryF1Score()])):
        labels = torch.arange(40) % 2
        fed(metric, *[labels.view(4, 10) if rank == 1 else labels] * 2).compute()
        with pytest.raises(ValueError, match="further axes"):
            (metric["BinaryRecall"] if isinstance(metric, MetricCollection) else metric).confidence_interval()


def one_rank_alone_may_ask_more_after_compute(rank):
    metrics = fed_share(MetricCollection([c.BinaryF1Score(), c.BinaryAUROC()]), BINARY, rank)
    result = metrics.compute()
    if rank == 0:
        assert_same(metrics.compute(), result)
        for name, metric in metrics.items():
            single = fed(type(metric)(sync_on_compute=False), *BINARY)
            assert (metric.confidence_interval(), metric.baseline()) == (
                single.confidence_interval(),
                single.baseline(),
            )
            assert metric.compute() == result[name]


def a_ddp_model_keeps_each_ranks_counts(rank):
    class Model(torch.nn.Linear):
        def __init__(self):
            super().__init__(1, 1)
            self.register_buffer("something_to_broadcast", torch.zeros(1))
            self.counts, self.errors = c.BinaryStatScores(), custom.Errors()

        def forward(self, target):
            self.counts.update(target, target)
            self.errors.update(1 - target, target)
            return super().forward(target[:, None]).sum()

    model = torch.nn.parallel.DistributedDataParallel(Model())
    for _ in range(3):
        model(torch.ones(rank + 1)).backward()
    counts = model.module.counts
    assert (counts.tp, counts.compute()[0], model.module.errors.compute()) == (3 * (rank + 1), 18, 18)


def the_base_options(rank):
    groups = [dist.new_group([0, 2]), dist.new_group([1])]
    ones = [1] * (rank + 1)
    assert fed(c.BinaryStatScores(process_group=groups[rank % 2]).clone(), ones, ones).compute()[0] == [4, 2, 4][rank]
    assert fed(c.BinaryStatScores(sync_on_compute=False), ones, ones).compute()[0] == rank + 1
    assert fed(c.BinaryStatScores(distributed_available_fn=lambda: False), ones, ones).compute()[0] == rank + 1
    stepping = MetricCollection([c.BinaryStatScores(dist_sync_on_step=True), custom.Errors(dist_sync_on_step=True)])
    for _ in range(2):
        step = stepping(torch.tensor([[0.2, 5.0, 0.2][rank]]), torch.tensor([1]))
        assert (step["BinaryStatScores"][0], step["Errors"]) == (3, 2)
    assert stepping.compute()["BinaryStatScores"][0] == 6
    uncached = c.BinaryStatScores(compute_with_cache=False)
    for expected in (1, 2):
        if rank == 0:
            uncached.update([1], [1])
        assert uncached.compute()[0] == expected
    metric = fed(c.BinaryStatScores(), ones, ones)
    with metric.sync_context():
        assert metric.tp == 6
    assert metric.tp == rank + 1


EARLY_SAMPLER = EvalSampler(range(10))


def a_sampler_made_before_the_group_gives_each_sample_once(rank):
    assert list(EARLY_SAMPLER) == list(range(rank, 10, 3))
    assert len(EARLY_SAMPLER) == len(list(EARLY_SAMPLER))


def saved_by(source, metric):
    metric.persistent(True)
    dist.broadcast_object_list(saved := [metric.state_dict()], source)
    return saved[0]


def loaded(metric, saved):
    metric.load_state_dict(saved)
    return metric


def is_all_nan(metric):
    return all(map(math.isnan, metric.flat().values()))


def a_checkpoint_of_rank_0_alone_gives_nan_until_reset(rank):
    share = EVERY_ROW[rank::3]
    for tree in (tree for tree in filter(is_ours, few_trees()) if not tree.has("BootStrapper", "MinMaxMetric")):
        metric = tree.feed(tree.make(), share)
        metric.persistent(True)
        assert_same(tree.leaf_result(loaded(tree.make(), metric.state_dict()).compute()), tree.leaf.result(), 1e-5)
        resumed = tree.feed(loaded(tree.make(), saved_by(0, metric)), share)
        with pytest.warns(UserWarning, match="sync_context"):
            assert is_all_nan(resumed), tree
        resumed.persistent(True)
        assert is_all_nan(loaded(tree.make(), resumed.state_dict())), tree  # Saving again does not mend it.
        resumed.reset()
        resumed = tree.feed(loaded(tree.make(), saved_by(0, resumed)), share)
        assert_same(tree.leaf_result(resumed.compute()), tree.leaf.result(), 1e-5)


def a_rank_without_rows_resumes_its_own_file_and_a_pickle_is_a_share_too(rank):
    def make():
        return MetricCollection([c.BinaryRecall(), c.BinaryF1Score()])

    metrics = fed_share(make(), BINARY, rank)
    metrics.persistent(True)
    assert_same(loaded(make(), metrics.state_dict()).compute(), metrics.compute())
    assert_same(pickle.loads(pickle.dumps(metrics)).compute(), metrics.compute())
    dist.broadcast_object_list(of_rank_0 := [metrics])
    assert is_all_nan(pickle.loads(pickle.dumps(metrics)) if rank == 0 else of_rank_0[0])


def one_process_merges_the_files_of_all_ranks(rank):
    metric = fed_share(c.BinaryAUROC(), BINARY, rank)
    files, want = [saved_by(source, metric) for source in (1, 0, 2)], metric.compute()
    with mock.patch.object(dist, "is_initialized", return_value=False):
        whole, *others = (loaded(c.BinaryAUROC(), file) for file in files)
        for other in others:
            assert whole.compute().isnan()
            whole.merge_state(other)
        assert whole.compute() == want


def an_interrupt_on_one_rank_reaches_all(rank):
    metric = fed(MeanMetric(), 1.0)
    if rank == 1:
        with mock.patch.object(Store, "end_change", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
            metric.update(1.0)
    assert metric.compute().isnan()


def a_distributed_checkpoint_loads_one_ranks_whole_state_or_none(rank):
    def new(rows):
        metrics = [*(c.BinaryStatScores(cut / 10) for cut in range(1, 6)), c.BinaryAUROC(), MeanMetric()]
        for metric in metrics:
            metric.persistent(True)
            for _ in range(rows):
                metric.update(torch.full((rows,), 0.9), torch.ones(rows, dtype=torch.int64))
        return torch.nn.ModuleList(metrics)

    saving, loading = new(rank + 1), new(0)
    with tempfile.TemporaryDirectory() as own_folder:
        dist.broadcast_object_list(folder := [own_folder])
        dcp.save(saving.state_dict(), checkpoint_id=folder[0])
        dcp.load(state := loading.state_dict(), checkpoint_id=folder[0])
        dist.barrier()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        loading.load_state_dict(state)
    assert any("checksum" in str(warning.message) for warning in caught)
    for saved, resumed in zip(saving, loading):
        if resumed.update_called:
            assert_same(resumed.metric_state, saved.metric_state, 0)
        assert resumed.compute().isnan().all()


def a_distributed_checkpoint_of_synced_states_is_whole_or_nan(rank):
    def new():
        metrics = torch.nn.ModuleList([c.BinaryRecall(), c.BinaryAUROC(), CatMetric()])
        for metric in metrics:
            metric.persistent(True)
        return metrics

    saving, loading = new(), new()
    for metric, inputs in zip(saving, (BINARY, BINARY, BINARY[:1])):
        fed_share(metric, inputs, rank)
    with saving[0].sync_context(), saving[1].sync_context(), saving[2].sync_context():
        state = saving.state_dict()
    with tempfile.TemporaryDirectory() as own_folder:
        dist.broadcast_object_list(folder := [own_folder])
        dcp.save({"model": state}, checkpoint_id=folder[0])
        dcp.load({"model": loading}, checkpoint_id=folder[0])
        dist.barrier()
    assert_same(loading[0].compute(), alone(c.BinaryRecall, *BINARY))
    assert loading[1].compute().isnan()
    assert loading[2].compute().isnan().all()


def the_advice_for_a_dtensor_counts_each_row_once(rank):
    from torch.distributed import tensor

    mesh, logits, target = tensor.init_device_mesh("cpu", (3,)), torch.eye(6), torch.arange(6)
    for placement in (tensor.Replicate(), tensor.Shard(1)):
        split = tensor.distribute_tensor(logits, mesh, [placement])
        with pytest.raises(InvalidInputError, match=r"full_tensor.*sync_on_compute=False"):
            c.MulticlassConfusionMatrix(6).update(split, target)
        assert (
            fed(c.MulticlassConfusionMatrix(6, sync_on_compute=False), split.full_tensor(), target).compute().sum() == 6
        )
    split = tensor.distribute_tensor(logits, mesh, [tensor.Shard(0)])
    with pytest.raises(InvalidInputError, match="to_local"):
        c.MulticlassConfusionMatrix(6).update(split, target)
    assert fed(c.MulticlassConfusionMatrix(6), split.to_local(), target.chunk(3)[rank]).compute().trace() == 6


def a_metric_built_on_meta_syncs_without_rows(rank):
    with torch.device("meta"):
        metric = c.BinaryRecall()
    assert_same(fed_share(metric, BINARY, rank).compute(), alone(c.BinaryRecall, *BINARY))


def the_sampler_gives_each_sample_once(rank):
    for size in (0, 2, 10):
        sampler, everyone = EvalSampler(range(size)), [None] * 3
        dist.all_gather_object(everyone, list(sampler))
        assert (sorted(index for share in everyone for index in share), len(sampler)) == (
            list(range(size)),
            len(everyone[rank]),
        )


def wrappers_and_utilities(rank):
    recent = RunningSum(2)
    for value in [[1, 2, 4], [8], []][rank]:
        recent.update(value)
    assert recent.compute() == 2 + 4 + 8
    with recent.sync_context():
        assert recent.compute() == 2 + 4 + 8
    want = alone(c.BinaryRecall, *BINARY)
    metrics = MetricCollection([MinMaxMetric(c.BinaryRecall()), c.BinaryPrecision()])
    assert_same(fed_share(metrics, BINARY, rank).compute()["max"], want)
    outputs = fed_share(MultioutputWrapper(c.BinaryRecall(), 2), [torch.stack([x, x], -1) for x in BINARY], rank)
    with outputs.sync_context():
        assert_same(outputs.compute(), want.expand(2))
    assert_same(gather_all_tensors(torch.full((rank, 2), rank)), [torch.full((each, 2), each) for each in range(3)])


def groups_and_clusters_give_the_result_of_one_process(rank):
    sites, patients = torch.arange(60) // 5 % 3, torch.arange(60) // 2  # One patient's rows lie on two ranks.

    def members(**options):
        kinds = c.BinaryF1Score, c.BinaryAUROC, c.BinaryLogLoss, custom.Errors
        return MetricCollection([kind(**options) for kind in kinds])

    for weighing in ({}, {"sample_weight": torch.linspace(0, 1, 60)}):
        make = c.BinaryF1Score if weighing else members
        got = fed_share(ByGroup(make(), 3), BINARY, rank, groups=sites, **weighing).compute()
        want = fed(ByGroup(make(sync_on_compute=False), 3), *BINARY, groups=sites, **weighing).compute()
        assert_same([got.overall, got.groups, got.rows], [want.overall, want.groups, want.rows])
    shared = fed_share(Resampled(members(), 4), BINARY, rank, cluster=patients)
    single = fed(Resampled(members(sync_on_compute=False), 4), *BINARY, cluster=patients)
    assert_same(shared.compute(), single.compute())
    got, want = ([[one.low, one.high] for one in each.confidence_interval().values()] for each in (shared, single))
    assert_close(got, want)
    by_position = fed_share(Resampled(c.BinaryF1Score()), BINARY, rank)
    assert_same(by_position.compute(), alone(c.BinaryF1Score, *BINARY))
    if rank == 0:  # The others need not ask.
        assert_close(by_position.confidence_interval().value, alone(c.BinaryF1Score, *BINARY))


def ranks_with_other_groups_buckets_or_seeds_are_refused(rank):
    odd = rank == 1
    for kind in (c.BinaryRecall, c.BinaryAUROC, custom.Errors):
        for metric in (
            ByGroup(kind(), ["b", "a"] if odd else ["a", "b"]),
            ByGroup(kind(), 2 + odd),
            Resampled(kind(), 2 + odd),
            Resampled(kind(), 2, seed=odd),
        ):
            keywords = {"groups": BINARY[1]} if isinstance(metric, ByGroup) else {}
            disagreeing_ranks.refused(fed(metric, *BINARY, **keywords).compute, "on rank 0 and .* on rank 1")


def every_tree_gives_the_result_of_one_process_and_saves_it_whole(rank):
    share = EVERY_ROW[SHARES[rank]]
    for tree in (tree for tree in filter(is_ours, few_trees()) if not tree.has("BootStrapper")):
        metric, resumed, want = tree.make(), tree.make(), tree.leaf.result()
        if len(share):
            tree.feed(metric, share)
        assert_same(tree.leaf_result(metric.compute()), want, 1e-5)
        metric.persistent(True)
        with metric.sync_context():
            saved = [metric.state_dict()]
        dist.broadcast_object_list(saved)
        resumed.load_state_dict(saved[0])
        assert_same(tree.leaf_result(resumed.compute()), want, 1e-5)


def an_unknown_group_on_one_rank_is_raised_on_all(rank):
    for inner, inputs in ((c.BinaryRecall(), ([1, 1], [1, 1])), (MeanMetric(), ([1.0, 1.0],))):
        metric = fed(ByGroup(inner, ["a", "b"]), *inputs, groups=["a", "z" if rank == 1 else "b"])
        with pytest.raises(InvalidInputError, match="validate_args"):
            metric.compute()
        metric.validate_args = False
        assert metric.compute().rows == {"a": 3, "b": 2}


def rank_0_alone_may_ask_for_an_aggregators_interval(rank):
    metric = fed(Resampled(MeanMetric(), 4), torch.arange(40.0) + rank)
    metric.compute()
    assert rank > 0 or metric.confidence_interval().value == 20.5


CHECKS = [
    an_unknown_group_on_one_rank_is_raised_on_all,
    rank_0_alone_may_ask_for_an_aggregators_interval,
    groups_and_clusters_give_the_result_of_one_process,
    ranks_with_other_groups_buckets_or_seeds_are_refused,
    wrappers_and_utilities,
    the_worst_mistakes_of_all_ranks,
    float64_on_one_rank,
    only_some_ranks_weigh,
    subclasses_and_aggregators,
    a_collection_costs_a_handshake_and_one_collective_per_dtype,
    ranks_that_share_differently,
    bad_labels_raise_on_every_rank,
    every_rank_learns_of_one_ranks_pixels,
    one_rank_alone_may_ask_more_after_compute,
    a_ddp_model_keeps_each_ranks_counts,
    the_base_options,
    ranks_must_name_their_classes_alike_if_they_do,
    a_pickle_counts_once_however_many_ranks_load_it,
    one_rank_alone_may_ask_a_copy,
    the_same_rows_on_every_rank_get_no_interval,
    a_rank_that_waits_says_for_what,
    a_sampler_made_before_the_group_gives_each_sample_once,
    several_outputs_with_a_rank_that_saw_none,
    a_rank_without_rows_resumes_its_own_file_and_a_pickle_is_a_share_too,
    one_process_merges_the_files_of_all_ranks,
    an_interrupt_on_one_rank_reaches_all,
    a_distributed_checkpoint_loads_one_ranks_whole_state_or_none,
    a_distributed_checkpoint_of_synced_states_is_whole_or_nan,
    the_advice_for_a_dtensor_counts_each_row_once,
    a_metric_built_on_meta_syncs_without_rows,
    the_sampler_gives_each_sample_once,
    *disagreeing_ranks.CHECKS,
]
LAWS = [
    every_metric_gives_the_result_of_one_process,
    a_checkpoint_of_rank_0_alone_gives_nan_until_reset,
    every_tree_gives_the_result_of_one_process_and_saves_it_whole,
]


def run(rank, folder, checks):
    store = dist.FileStore(f"{folder}/store", 3)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=3, timeout=datetime.timedelta(seconds=120))
    for check in checks:
        check(rank)
        dist.barrier()
    print(f"rank {rank} passed {len(checks)} checks", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    fed(c.BinaryAUROC(), *BINARY).compute()  # Loads the kernels once for all ranks.
    torch.multiprocessing.start_processes(
        run, (sys.argv[1], {"checks": CHECKS, "laws": LAWS}[sys.argv[2]]), nprocs=3, start_method="fork"
    )
