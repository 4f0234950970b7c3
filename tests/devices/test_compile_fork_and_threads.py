"""Compiled steps, forked workers and threads."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from torchmetrics_lite import (
    ClasswiseWrapper,
    InvalidInputError,
    MeanMetric,
    MetricCollection,
    classification as c,
    functional,
)

from .. import custom
from ..helpers import assert_same, fed, generator
from ..registry import STATISTICS, Case

BINARY, MULTICLASS = Case("BinaryRecall", {}).inputs(), Case("MulticlassRecall", {}).inputs(True)
# The first of each kind of statistic and task. Tracing one takes a second.
KINDS = list(
    {
        (type(case.make()._built_in.scorer.statistic), case.task == "multiclass"): case for case in reversed(STATISTICS)
    }.values()
)


def compiled(function, fullgraph=True):
    """The function compiled, and the list of the graphs that it has needed."""
    graphs = []
    torch.compiler.reset()
    return torch.compile(function, fullgraph=fullgraph, backend=lambda graph, _: graphs.append(graph) or graph), graphs


def check_compiled(metric, inputs, fullgraph=True, call="update"):
    eager = metric.clone()
    step, graphs = compiled(lambda *inputs: getattr(metric, call)(inputs[0] * 1, *inputs[1:]), fullgraph)
    counts = []
    for _ in range(2):
        metric.reset()
        eager.reset()
        for _ in range(3):
            assert_same(step(*inputs), getattr(eager, call)(*inputs))
            counts.append(len(graphs))
            assert_same(metric.compute(), eager.compute())
    assert counts[0] == counts[-1] > 0


@pytest.mark.parametrize("case", KINDS, ids=repr)
def test_a_compiled_update_never_recompiles(case):
    check_compiled(case.make(), case.inputs(True), fullgraph=not case.grows)


def test_collections_subclasses_and_forward_compile():
    wrapped = ClasswiseWrapper(c.MulticlassRecall(4, average=None))
    check_compiled(MetricCollection([c.MulticlassF1Score(4), wrapped, c.MulticlassConfusionMatrix(4)]), MULTICLASS)
    check_compiled(MetricCollection([c.BinaryF1Score(), c.BinaryAUROC()]), BINARY, fullgraph=False)
    check_compiled(MetricCollection([c.BinaryF1Score(), c.BinaryRecall()]), BINARY, call="forward")
    check_compiled(c.MulticlassJaccardIndex(4, average="micro"), MULTICLASS, call="forward")
    chosen = ClasswiseWrapper(c.MulticlassF1Score(4, average=None, classes=[3, 0, 1]))
    check_compiled(chosen, MULTICLASS, call="forward")
    check_compiled(c.BinaryRecall(), [BINARY[0].clone().requires_grad_(), BINARY[1]])
    check_compiled(custom.Errors(), BINARY)
    check_compiled(MeanMetric(), BINARY[:1])
    check_compiled(MeanMetric(), [BINARY[0][0], 2])


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("function", "task"), [(functional.binary_f1_score, ()), (functional.f1_score, ("binary",))])
def test_a_function_in_a_compiled_step(function, task):
    step, _ = compiled(lambda preds, target: function(preds * 1, target, *task), fullgraph=False)
    assert step(*BINARY) == functional.binary_f1_score(*BINARY)


def test_a_compiled_step_reports_bad_labels_at_compute():
    metric = c.BinaryAccuracy()
    compiled(metric.update)[0](torch.tensor([0.9, 0.9]), torch.tensor([1, 3]))
    with pytest.raises(InvalidInputError, match="1 row is invalid"):
        metric.compute()


@pytest.mark.skipif(shutil.which("g++") is None, reason="Inductor needs a C++ compiler")
@pytest.mark.exhaustive
def test_inductor_counts_the_same():
    torch.compiler.reset()
    metric = c.MulticlassStatScores(4, average=None)
    torch.compile(metric.update, fullgraph=True)(*MULTICLASS)
    assert_same(metric.compute(), fed(c.MulticlassStatScores(4, average=None), *MULTICLASS).compute())


class Counting(torch.utils.data.Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, _):
        torch.set_num_threads(2)
        ones = torch.from_numpy(self.ones)
        return fed(c.BinaryStatScores(), ones, ones).compute()[0]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_gets_a_thread_pool_of_its_own():
    data = Counting()
    data.ones = torch.ones(1 << 20).numpy()
    try:
        assert data[0] == 1 << 20
    finally:
        torch.set_num_threads(1)
    assert list(torch.utils.data.DataLoader(data, None, num_workers=1, multiprocessing_context="fork", timeout=60)) == [
        1 << 20
    ]


def test_separate_metrics_in_separate_threads():
    def run(seed):
        metrics = MetricCollection([c.MulticlassStatScores(9, average=None), c.MulticlassAUROC(9, thresholds=20)])
        source = generator(seed)
        for rows in range(1000, 1020):
            metrics.update(torch.randn(rows, 9, generator=source), torch.randint(9, (rows,), generator=source))
        return metrics.compute()

    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(run, range(4))), [run(seed) for seed in range(4)], 0)
