"""What `help`, `repr` and a notebook show."""

import inspect
import re
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import torch

import torchmetrics_lite as t
from torchmetrics_lite import classification as c, functional as f
from torchmetrics_lite._common.help import SHARED_ARGUMENTS, constructor_of
from torchmetrics_lite.classification import _signatures

from ..helpers import python
from ..project.test_package import public_names
from ..registry import REGISTRY

NO_ARGUMENTS_TO_EXPLAIN = {"InvalidInputError", *t.results.__all__, *t.utilities.__all__}
PUBLIC = {name: item for name, item in public_names() if name not in NO_ARGUMENTS_TO_EXPLAIN}
CLASSIFICATION = {name: PUBLIC[name] for name in (*c.__all__, *f.classification.__all__)}
INPUTS = {"preds", "preds_a", "preds_b", "target", "groups", "confidence", "correct"}
SHAPE = re.compile(r"\((N|batch), [^)]*\)|any shape")
KEYWORDS = {
    "class_names": None,
    "classes": None,
    "from_logits": None,
    "multi_class": "ovr",
    "multidim_average": "global",
    "nan_strategy": "warn",
    "normalization": "sigmoid",
    "raw_threshold": None,
    "zero_division": 0,
}


def explained(item):
    entries = re.findall(r"^ {4}\*{0,2}(\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(item).split(">>>")[0], re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}


def parameters(function):
    return [name for name in inspect.signature(function).parameters if name not in ("self", "cls", "kwargs")]


def test_every_metric_gives_its_shapes_and_its_result():
    for name, item in (CLASSIFICATION | {name: PUBLIC[name] for name in t.aggregation.__all__}).items():
        prose = " ".join(re.split("Args:|>>>", item.__doc__)[0].split())
        assert SHAPE.search(prose) and "returns " in prose.lower(), name


def test_a_result_is_a_scalar_where_the_help_says_so_and_nowhere_else():
    for case in {case.name: case for case in REGISTRY if not case.samplewise}.values():
        prose = " ".join(PUBLIC[case.name].__doc__.split())
        if "returns a scalar, or" not in prose:
            result = case.make()(*case.inputs())
            assert ("returns a scalar." in prose) == (getattr(result, "shape", None) == ()), case


def test_every_argument_is_explained():
    for name, item in PUBLIC.items():
        inputs = {role for role in INPUTS if f"`{role}`" in item.__doc__}
        assert set(parameters(constructor_of(item))) <= set(explained(item)) | inputs, name
    for name in c.__all__:
        assert set(parameters(PUBLIC[name].update)) == set(explained(PUBLIC[name].update)), name
        assert {"nan_strategy", "sync_on_compute", "process_group"} <= set(explained(PUBLIC[name]))
    assert all("sample_weight" in explained(PUBLIC[name]) for name in f.classification.__all__)


def takes(case, keyword):
    try:
        getattr(c, case.name)(**{keyword: KEYWORDS[keyword]} | case.arguments)
    except ValueError as error:
        return "unknown argument" not in str(error)
    return True


def test_a_keyword_is_explained_where_it_is_taken_and_nowhere_else():
    functions = {name.replace("_", ""): PUBLIC[name] for name in f.classification.__all__}
    wrong = []
    for case in {case.name: case for case in REGISTRY}.values():
        taken = {keyword for keyword in KEYWORDS if takes(case, keyword)}
        for item in filter(None, (PUBLIC[case.name], functions.get(case.name.lower()))):
            if differing := taken ^ (set(explained(item)) & set(KEYWORDS)):
                wrong.append((item.__name__, differing))
    assert wrong == []


def test_what_an_editor_shows_of_a_shared_constructor_is_what_help_shows():
    for base in vars(_signatures).values():
        if isinstance(base, type) and base.__module__ == _signatures.__name__:
            constructor = constructor_of(base)
            for name in set(parameters(constructor)) - {"average"}:
                assert f"{name}: {explained(constructor)[name]}" == " ".join(SHARED_ARGUMENTS[name].split())


@pytest.mark.exhaustive  # With -OO, Python compiles all of torch anew.
def test_the_package_works_without_docstrings():
    code = "from torchmetrics_lite.classification import BinaryRecall as R; print(R.__doc__, R()([1, 0], [1, 1]))"
    assert python("-OO", "-c", code).stdout.split() == ["None", "tensor(0.5000)"]


def test_forward_shows_the_parameters_of_update():
    for name in (*c.__all__, "SumMetric", "MeanMetric", "CatMetric"):
        forward, update = (inspect.signature(getattr(PUBLIC[name], method)) for method in ("forward", "update"))
        assert forward.parameters == update.parameters, name


def test_forward_still_takes_the_arguments_of_a_subclass():
    class Masked(c.BinaryAccuracy):
        def update(self, scores, labels, mask):
            super().update(scores[mask], labels[mask])

    assert Masked()(torch.tensor([1, 0]), labels=torch.tensor([1, 1]), mask=torch.tensor([True, False])) == 1


def test_weights_are_offered_only_where_they_count():
    for case in REGISTRY:
        assert ("`sample_weight`" in PUBLIC[case.name].__doc__) == case.make()._built_in.scorer.statistic.weighs, case


class Sharp(c.BinaryRecall):
    def __init__(self, threshold=0.9):
        super().__init__(threshold)


RECALL = c.BinaryRecall()


@pytest.mark.parametrize(
    ("metric", "shown"),
    [
        (c.BinaryF1Score(0.5, zero_division=0.0, from_logits=None), "BinaryF1Score()"),
        (c.F1Score("multiclass", num_classes=3), "MulticlassF1Score(num_classes=3, average='micro')"),
        (
            c.BinaryRecall(torch.tensor(0.1), from_logits=True, sync_on_compute=False),
            "BinaryRecall(threshold=0.1, from_logits=True, sync_on_compute=False)",
        ),
        (c.BinaryROC(torch.linspace(0, 1, 101)), "BinaryROC(thresholds=[0.0, ..., 1.0] (101 in all))"),
        (c.MulticlassAUROC(3, classes=[1, 2]), "MulticlassAUROC(num_classes=3, classes=[1, 2])"),
        (c.BinaryJaccardIndex(multidim_average="samplewise"), "BinaryJaccardIndex(multidim_average='samplewise')"),
        (c.BinaryLogAUC([0.001, 0.1]), "BinaryLogAUC()"),
        (c.Perplexity(-100), "Perplexity(ignore_index=-100)"),
        (c.ClassificationReport("multilabel", num_labels=2), "ClassificationReport(task='multilabel', num_labels=2)"),
        (Sharp(), "Sharp(threshold=0.9)"),
        (t.MeanMetric("ignore"), "MeanMetric(nan_strategy='ignore')"),
        (t.RunningSum(3, "error"), "RunningSum(window=3, nan_strategy='error')"),
        (t.wrappers.Running(RECALL), "Running(BinaryRecall())"),
        (t.MetricTracker(RECALL), "MetricTracker(BinaryRecall(), maximize=True, n_steps=0)"),
        (t.MinMaxMetric(RECALL), "MinMaxMetric( (metric): BinaryRecall() )"),
        (t.ClasswiseWrapper(RECALL, ["a"]), "ClasswiseWrapper( labels=['a'] (metric): BinaryRecall() )"),
        (t.BootStrapper(RECALL, 2, raw=True), "BootStrapper( num_bootstraps=2, raw=True (metrics)"),
        (t.MultioutputWrapper(RECALL, 2, 1), "MultioutputWrapper( num_outputs=2, output_dim=1 (metrics)"),
        (t.MultitaskWrapper({"a": RECALL}, postfix="!"), "MultitaskWrapper( postfix='!' (task_metrics)"),
        (t.wrappers.BinaryTargetTransformer(RECALL, 3), "BinaryTargetTransformer( threshold=3 (wrapped_metric)"),
        (t.wrappers.LambdaInputTransformer(RECALL, torch.relu), "LambdaInputTransformer( transform_pred=relu (wrapped"),
        (t.ByGroup(RECALL, 3), "ByGroup(BinaryRecall(), groups=3)"),
        (
            t.Resampled(t.ByGroup(RECALL, ["a", "b"]), seed=1),
            "Resampled(ByGroup(BinaryRecall(), groups=['a', 'b']), seed=1)",
        ),
    ],
    ids=lambda value: value.partition("(")[0] if isinstance(value, str) else "",
)
def test_a_repr_shows_the_settings_that_differ_from_the_defaults(metric, shown):
    assert " ".join(repr(metric).split()).startswith(shown)


def test_a_repr_follows_a_changed_setting_and_a_copy():
    metric = c.MulticlassRecall(3)
    metric.average = None
    assert repr(metric) == repr(metric.clone()) == "MulticlassRecall(num_classes=3, average=None)"


def test_a_collection_shows_its_prefix_once_beside_torchmetrics():
    pytest.importorskip("torchmetrics")
    shown = repr(t.MetricCollection([c.BinaryRecall(0.3)], prefix="val/"))
    assert shown == "MetricCollection(\n  prefix='val/'\n  (BinaryRecall): BinaryRecall(threshold=0.3)\n)"


def table_cells(result):
    page = ElementTree.fromstring(f"<div>{result._repr_html_()}</div>")
    return [[cell.text or "" for cell in row] for row in page.iter("tr")]


def test_a_notebook_shows_intervals_and_comparisons_as_tables():
    interval = t.results.Interval([0.5, 0.25], [0.4, 0.125], [0.6, 0.75], "<Wilson>")
    assert table_cells(interval) == [
        ["<Wilson>", "value", "low", "high"],
        ["0", "0.5000", "0.4000", "0.6000"],
        ["1", "0.2500", "0.1250", "0.7500"],
    ]
    assert table_cells(t.results.Interval(0.5, 0.4, 0.6, "Wilson"))[1:] == [["", "0.5000", "0.4000", "0.6000"]]
    comparison = f.binary_comparison([0.1, 0.6, 0.4, 0.8, 0.7], [0.3, 0.2, 0.9, 0.6, 0.1], [0, 0, 1, 1, 1])
    assert [row[:3] for row in table_cells(comparison)[1:]] == [
        ["accuracy (exact McNemar)", "0.6000", "0.8000"],
        ["AUROC (DeLong)", "0.8333", "0.6667"],
    ]


def test_a_notebook_shows_a_sweep_and_its_points_as_tables():
    sweep = f.binary_threshold_sweep([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
    header, *rows = table_cells(sweep)
    assert [row[0] for row in rows] == ["0", "0.25", "0.5", "0.75", "0.9"]
    assert rows[1] == ["0.25", "0.6667", "1.0000", "0.5000", "0.7500", "0.8000", "2", "1", "1", "0"]
    assert table_cells(sweep.best("f1")) == [header, rows[1]]
    long = f.binary_threshold_sweep([0.1, 0.9], [0, 1], thresholds=1001)
    assert [float(row[0]) for row in table_cells(long)[1:]] == pytest.approx([step / 20 for step in range(21)])
    assert "21 of 1,001 thresholds" in long._repr_html_()


def test_ipython_shows_a_result_as_print_does():
    difference = t.results.Difference(0.9, 0.8, 0.1, 0.05, 0.15, 3.92, 8.9e-05, "DeLong")
    groups = t.ByGroup(c.BinaryRecall(), ["a\nb"])([1], [1], groups=[0])
    for result in (difference, t.results.Comparison(difference), t.results.Interval(0.5, 0.4, 0.6, "Wilson"), groups):
        written = []
        result._repr_pretty_(SimpleNamespace(text=written.append), False)
        assert written == [str(result)]
