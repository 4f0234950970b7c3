"""Building metrics with Hydra and LightningCLI's parser, and exporting a model that holds them."""

import io
from collections import deque
from types import MappingProxyType

import pytest
import torch
import torchmetrics

import torchmetrics_lite
from torchmetrics_lite import Metric, MetricCollection, aggregation, classification as c, wrappers

from .. import custom
from ..helpers import assert_same, fed
from ..registry import CUTS, REGISTRY, Case

hydra, omegaconf = pytest.importorskip("hydra"), pytest.importorskip("omegaconf")
cli = pytest.importorskip("lightning.pytorch.cli")

BINARY = Case("BinaryRecall", {}).inputs()
PATH = "torchmetrics_lite.classification."


@pytest.mark.parametrize("named", [False, True])
def test_hydra_builds_a_collection(named):
    members = {
        "BinaryAUROC": {"_target_": f"{PATH}AUROC", "task": "binary", "thresholds": CUTS},
        "BinaryLogAUC": {"_target_": f"{PATH}BinaryLogAUC", "fpr_range": [0.01, 0.35]},
    }
    config = {"_target_": "torchmetrics_lite.MetricCollection", "metrics": members if named else [*members.values()]}
    built = hydra.utils.instantiate(config | {"compute_groups": [["BinaryAUROC"], ["BinaryLogAUC"]]})
    want = MetricCollection([c.BinaryAUROC(thresholds=CUTS), c.BinaryLogAUC(fpr_range=(0.01, 0.35))])
    assert_same(built(*BINARY), want(*BINARY))


@pytest.mark.parametrize("container", [deque, lambda metrics: MappingProxyType({"BinaryRecall": metrics[0]})])
def test_a_collection_takes_any_sequence_or_mapping(container):
    assert list(MetricCollection(container([c.BinaryRecall()]))) == ["BinaryRecall"]


def test_a_metric_keeps_its_own_copy_of_a_configs_list():
    case, cuts = Case("MultilabelRecall", {"num_labels": 4}), [0.2, 0.4, 0.6, 0.8]
    config = omegaconf.OmegaConf.create(cuts)
    metric, want = case.make(threshold=config), case.make(threshold=cuts)(*case.inputs())
    assert_same(case.function(*case.inputs(), threshold=config), want)
    config[0] = 0.99
    assert_same(metric.clone()(*case.inputs()), want)


def parsed(path, arguments, hint=Metric):
    """By way of the file that LightningCLI saves with a run."""
    parser = cli.LightningArgumentParser(exit_on_error=False)
    parser.add_argument("--metric", type=hint)
    config = parser.parse_object({"metric": {"class_path": path, "init_args": arguments}})
    return parser.instantiate(parser.parse_string(parser.dump(config, skip_unset=False))).metric


def task_wrappers():
    for case in {case.name: case for case in REGISTRY}.values():
        stem = case.name.removeprefix(case.task.title())
        if stem != case.name and hasattr(c, stem):
            yield stem, Case(stem, case.arguments | {"task": case.task})


def sampled(cases):
    usual = ("Accuracy", "AUROC", "ROC", "BinaryF1Score", "MultilabelRecall", "ClassificationReport")
    return [case if case.name in usual else pytest.param(case, marks=pytest.mark.exhaustive) for case in cases]


@pytest.mark.parametrize(
    "case", sampled([*{case.name: case for case in REGISTRY}.values(), *dict(task_wrappers()).values()]), ids=repr
)
def test_the_parser_builds_every_class(case):
    arguments = {key: list(x) if isinstance(x, tuple) else x for key, x in case.arguments.items()}
    built, want = parsed(PATH + case.name, arguments | {"sync_on_compute": False}), case.make()
    assert (type(built), built.sync_on_compute) == (type(want), False)
    assert built._built_in.scorer.settings == want._built_in.scorer.settings


@pytest.mark.parametrize("name", aggregation.__all__)
def test_the_parser_builds_every_aggregator(name):
    assert parsed(f"torchmetrics_lite.aggregation.{name}", {"nan_strategy": 0.5})(torch.nan) == 0.5


RECALL = {"class_path": f"{PATH}Recall", "init_args": {"task": "binary"}}
WRAPPED = {
    "BinaryTargetTransformer": {"wrapped_metric": RECALL, "threshold": 0.5},
    "BootStrapper": {"base_metric": RECALL, "num_bootstraps": 2, "quantile": [0.1, 0.9]},
    "ClasswiseWrapper": {"metric": RECALL, "labels": ["a", "b"]},
    "LambdaInputTransformer": {"wrapped_metric": RECALL, "transform_pred": "torch.nn.functional.relu"},
    "MetricInputTransformer": {"wrapped_metric": RECALL},
    "MetricTracker": {"metric": RECALL, "maximize": True},
    "MinMaxMetric": {"base_metric": RECALL},
    "MultioutputWrapper": {"base_metric": RECALL, "num_outputs": 2},
    "MultitaskWrapper": {"task_metrics": {"first": RECALL}},
    "Running": {"base_metric": RECALL, "window": 2},
    "ByGroup": {"metric": RECALL, "groups": ["north", "south"]},
    "Resampled": {"metric": RECALL},
}


@pytest.mark.parametrize("name", [*wrappers.__all__, "ByGroup", "Resampled"])
def test_the_parser_builds_every_wrapper(name):
    package = wrappers if name in wrappers.__all__ else torchmetrics_lite
    built = parsed(f"{package.__name__}.{name}", WRAPPED[name], torch.nn.Module)
    assert type(built) is getattr(package, name)
    assert_exports(Holder(built), torch.jit.script)


@pytest.mark.parametrize("members", [[RECALL], {"BinaryRecall": RECALL}])
def test_the_parser_builds_a_collection(members):
    built = parsed("torchmetrics_lite.MetricCollection", {"metrics": members, "prefix": "val/"}, MetricCollection)
    assert_same(built(*BINARY), {"val/BinaryRecall": c.BinaryRecall()(*BINARY)})


class Holder(torch.nn.Module):
    def __init__(self, metrics):
        super().__init__()
        self.layer, self.metrics = torch.nn.Linear(2, 2), metrics

    def forward(self, x):
        return self.layer(x)


class Unscriptable(custom.Errors):
    @property
    def doubled(self):
        return sum(x for x in {self.errors}) * 2

    def forward(self, *batch):
        return super().forward(*batch)


def trace(model):
    return torch.jit.trace(model, torch.ones(3, 2))


def export(model):
    return torch.export.export(model, (torch.ones(3, 2),)).module()


def assert_exports(model, convert):
    converted, x = convert(model), torch.arange(6.0).view(3, 2)
    if isinstance(converted, torch.jit.ScriptModule):
        torch.jit.save(converted, file := io.BytesIO())
        converted = torch.jit.load(io.BytesIO(file.getvalue()))
    assert_same(converted(x), model(x))


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("convert", [torch.jit.script, trace, export])
def test_a_model_that_holds_metrics_exports_and_keeps_them(convert, persistent):
    members = {"f1": c.BinaryF1Score(), "auc": c.BinaryAUROC(), "own": Unscriptable(), "summary": custom.Summary()}
    metrics = MetricCollection(members | {"mean": aggregation.MeanMetric()}, prefix="val/")
    metrics.persistent(persistent)
    want = fed(metrics, *BINARY).compute()
    model = Holder(metrics)
    assert_exports(model, convert)
    assert_same(model.metrics.compute(), want)


def test_a_mixed_collection_scripts():
    assert_exports(Holder(MetricCollection([c.BinaryRecall(), torchmetrics.MeanSquaredError()])), torch.jit.script)


@pytest.mark.exhaustive
@pytest.mark.parametrize("convert", [torch.jit.script, trace])
def test_a_model_that_holds_every_class_exports(convert):
    assert_exports(Holder(torch.nn.ModuleList(case.make() for case in REGISTRY)), convert)
