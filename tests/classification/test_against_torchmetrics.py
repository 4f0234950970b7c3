"""Each family against torchmetrics, over its arguments: the same signatures, values, shapes and dtypes."""

import inspect
import random

import pytest
import torch
import torchmetrics
import torchmetrics.classification
import torchmetrics.functional.classification

import torchmetrics_lite
from torchmetrics_lite import classification, functional

from ..helpers import assert_same, generator

pytestmark = pytest.mark.filterwarnings("ignore")
CLASSES = [name for name in torchmetrics.classification.__all__ if name != "Dice"]
FUNCTIONS = [name for name in torchmetrics.functional.classification.__all__ if not name.startswith("generalized")]
SIZE, TASKS = 4, ("binary", "multiclass", "multilabel")
CHOICES = {
    "num_classes": [SIZE],
    "num_labels": [SIZE],
    "num_groups": [3],
    "threshold": [0.5, 0.3],
    "thresholds": [None, None, 9, [0.1, 0.4, 0.75], torch.linspace(0, 1, 14)],
    "ignore_index": [None, None, -1],
    "multidim_average": ["global", "samplewise"],
    "top_k": [1, 1, 2, 3],
    "zero_division": [0, 1],
    "beta": [0.5, 2.0],
    "normalize": [None, "true", "pred", "all", "none"],
    "weights": [None, "linear", "quadratic"],
    "max_fpr": [None, 0.3, 1.0],
    "fpr_range": [(0.001, 0.1), (0.05, 0.53)],
    "n_bins": [4, 15],
    "norm": ["l1", "l2", "max"],
    "squared": [False, True],
    "multiclass_mode": ["crammer-singer", "one-vs-all"],
    "validate_args": [True, False],
    **{f"min_{rate}": [0.2013, 0.6013, 0.9513] for rate in ("precision", "recall", "sensitivity", "specificity")},
}


def peer_of(name):
    return getattr(torchmetrics.classification if name in CLASSES else torchmetrics.functional.classification, name)


def ours(name):
    return getattr(classification if name in CLASSES else functional.classification, name)


def positional(item):
    if inspect.isclass(item):
        item = item.__new__ if item.__name__ in vars(torchmetrics_lite) else item.__init__
    found = inspect.signature(item).parameters.values()
    return [(p.name, p.default) for p in found if p.kind is p.POSITIONAL_OR_KEYWORD and p.name not in ("self", "cls")]


def test_the_whole_surface_is_there_with_the_same_signatures():
    assert len(CLASSES) + len(FUNCTIONS) == 212
    for name in (*CLASSES, *FUNCTIONS):
        own, theirs = positional(ours(name)), positional(peer_of(name))
        assert [argument for argument, _ in own] == [argument for argument, _ in theirs], name
        # A size may be left to class_names, so it has a default here, as has whatever follows it.
        assert all(peers in (default, inspect.Parameter.empty) for (_, default), (_, peers) in zip(own, theirs)), name
    assert all(getattr(functional, name) is ours(name) for name in FUNCTIONS)


def test_flags_are_the_same():
    for name in (name for name in CLASSES if name.lower().startswith(TASKS)):
        assert ours(name).is_differentiable == peer_of(name).is_differentiable, name
        if peer_of(name).higher_is_better is not None:
            assert ours(name).higher_is_better == peer_of(name).higher_is_better, name


def draw_arguments(name, choose):
    plain, parameters = name.lower().replace("_", ""), [argument for argument, _ in positional(peer_of(name))]
    arguments = {argument: choose(CHOICES[argument]) for argument in parameters if argument in CHOICES}
    task = next((task for task in TASKS if plain.startswith(task)), "binary")
    if "fairness" in plain:
        arguments["task"] = choose(["demographic_parity", "equal_opportunity", "all"])
    elif "task" in parameters:
        offered = TASKS[1:] if "exact" in plain else TASKS if "num_labels" in parameters else TASKS[:2]
        task = arguments["task"] = choose(offered)
    if "average" in parameters:
        averages = ["micro", "macro", "weighted", "none", None]
        if "thresholds" in parameters:
            areas = "auroc" in plain or "averageprecision" in plain
            averages = (
                averages[task != "multilabel" :] if areas else ["macro", None] + ["micro"] * ("logauc" not in plain)
            )
        arguments["average"] = choose(averages)
    if "task" in parameters:  # torchmetrics drops what a task lacks, and we refuse it.
        lacking = {"binary": ["top_k"], "multiclass": ["max_fpr"], "multilabel": ["top_k", "max_fpr"]}[task]
        has_no_average = task == "multilabel" and plain in ("eer", "roc", "precisionrecallcurve")
        arguments = {key: x for key, x in arguments.items() if key not in lacking + ["average"] * has_no_average}
    return task, arguments


def draw_inputs(name, task, arguments, choose, seed):
    source, plain = generator(seed), name.lower().replace("_", "")
    grouped = any(word in plain for word in ("fairness", "group", "parity", "opportunity"))
    flat = grouped or "calibration" in plain
    further = (5,) if arguments.get("multidim_average") == "samplewise" else () if flat else choose([(), (2,), (2, 3)])
    of_labels = "thresholds" not in arguments and not any(x in plain for x in ("hinge", "calib", "rank", "cover"))
    # Count metrics also meet classes that are absent.
    rows, present = choose([(60, SIZE), (6, SIZE - 1)]) if of_labels and not grouped else (60, SIZE)
    shape = (rows, *[SIZE] * (task != "binary"), *further)
    target = (
        torch.randint(present, (rows, *further), generator=source)
        if task == "multiclass"
        else torch.randint(2, shape, generator=source)
    )
    preds = torch.randn(shape, generator=source, dtype=choose([torch.float32, torch.float64])) * 2
    if task == "multiclass":
        preds[:, present:] -= 20
    kind = choose(["logits", "probabilities"] + ["labels"] * (of_labels and arguments.get("top_k", 1) == 1))
    if kind != "logits":
        preds = preds.softmax(1) if task == "multiclass" else preds.sigmoid()
    if kind == "labels":
        preds = preds.argmax(1) if task == "multiclass" else (preds > 0.5).long()
    if arguments.get("ignore_index") is not None:
        target[torch.rand(target.shape, generator=source) < 0.1] = -1
    groups = [torch.arange(rows) % 3] * grouped
    return [preds, *groups] if "parity" in plain else [preds, target, *groups]


def has_nothing_to_judge(plain, task, arguments, target):
    """Whether an example or a sample's label is ignored throughout."""
    if "exact" in plain and task == "multilabel":
        return bool((target == -1).all(1).any())
    is_by_sample = "exact" in plain or arguments.get("multidim_average") == "samplewise"
    return is_by_sample and bool((target == -1).unsqueeze(-1).flatten(2 if task == "multilabel" else 1).all(-1).any())


def differs_on_purpose(name, task, arguments, inputs):
    """The cases among those drawn that docs/switching.md lists."""
    plain, binned = name.lower().replace("_", ""), arguments.get("thresholds") is not None
    if "logauc" in plain:
        return isinstance(arguments["thresholds"], list)
    # In these cases test_curves.py holds the results to their definitions.
    lacks_ends = isinstance(arguments.get("thresholds"), list)
    macro = task == "multiclass" and arguments.get("average") == "macro"
    if lacks_ends and (plain.endswith(("auroc", "averageprecision")) or (macro and plain.endswith("eer"))):
        return True
    if macro and plain.endswith(("multiclassroc", "precisionrecallcurve")):
        return True
    if arguments.get("ignore_index") is not None and has_nothing_to_judge(plain, task, arguments, inputs[1]):
        return True
    if "matthews" in plain:
        return len(inputs[1]) < 10  # so few rows that one side may be constant
    if name in CLASSES and task == "multiclass" and binned and arguments.get("average") == "micro":
        return True  # torchmetrics raises.
    if any(word in plain for word in ("ranking", "coverage")) or arguments.get("task") == "demographic_parity":
        return arguments["ignore_index"] is not None
    if "statscores" in plain and task == "multilabel":
        return (arguments["average"], arguments["multidim_average"]) == ("weighted", "samplewise")
    return False


def run(item, arguments, inputs):
    if not inspect.isclass(item):
        return item(*inputs, **arguments)
    metric = item(**arguments)
    return metric(*inputs), metric.compute()


@pytest.mark.parametrize("name", CLASSES + FUNCTIONS)
def test_same_results(name, monkeypatch):
    # LogAUC's interpolation sorts points with equal rates, and is only right if they keep their order.
    monkeypatch.setattr(
        torch, "argsort", lambda tensor, *args, **keywords: tensor.argsort(*args, **keywords | {"stable": True})
    )
    choose, compared = random.Random(name).choice, 0
    for seed in range(16):
        task, arguments = draw_arguments(name, choose)
        inputs = draw_inputs(name, task, arguments, choose, seed)
        if not differs_on_purpose(name, task, arguments, inputs):
            # In torchmetrics these follow float64 scores in some cases only.
            dtypes = inputs[0].dtype != torch.float64 or not any(x in name.lower() for x in ("hinge", "calib", "fixed"))
            try:
                assert_same(run(ours(name), arguments, inputs), run(peer_of(name), arguments, inputs), 1e-5, dtypes)
            except Exception as error:
                drawn = f"with {arguments} on {inputs[0].dtype} {tuple(inputs[0].shape)}, seed {seed}"
                raise AssertionError(drawn) from error
            compared += 1
    assert compared >= 3


@pytest.mark.parametrize("name", ["MeanMetric", "SumMetric", "MinMetric", "MaxMetric", "CatMetric"])
@pytest.mark.parametrize("strategy", ["warn", "ignore", "disable", 2.0])
def test_aggregators(name, strategy):
    pair = [getattr(package, name)(strategy) for package in (torchmetrics_lite, torchmetrics)]
    for value in (3, torch.tensor(-1.5), torch.tensor([4.0, torch.nan, 0.25]), torch.tensor([7, 8])):
        if name == "MeanMetric" and strategy == 2.0 and torch.as_tensor(value).isnan().any():
            continue  # torchmetrics replaces the NaN's weight as well.
        assert_same(*(metric(value.clone() if isinstance(value, torch.Tensor) else value) for metric in pair))
    assert_same(*(metric.compute() for metric in pair))


def collections(package):
    c, wrap = package.classification, package.ClasswiseWrapper
    inner = package.MetricCollection(
        [c.MulticlassRecall(3), wrap(c.MulticlassF1Score(3, average=None))], prefix="in_", postfix="!"
    )
    yield package.MetricCollection(c.MulticlassAccuracy(3), c.MulticlassAUROC(3), prefix="val/")
    yield package.MetricCollection({"b": c.MulticlassAccuracy(3), "a": c.MulticlassJaccardIndex(3)}).clone(postfix="_x")
    yield package.MetricCollection([inner.clone(), c.MulticlassPrecision(3)], prefix="out_")
    yield package.MetricCollection({"left": inner.clone(), "right": inner.clone()})
    yield package.MetricCollection(
        {key: wrap(c.MulticlassRecall(3, average=None), list("xyz"), postfix="_r") for key in "ab"}
    )
    grown = package.MetricCollection([c.MulticlassAccuracy(3)], compute_groups=[["MulticlassAccuracy"]])
    grown.add_metrics({"more": c.MulticlassAccuracy(3, top_k=2)})
    yield grown


def test_collections_name_and_order_their_results_alike():
    inputs = torch.randn(30, 3, generator=generator()), torch.arange(30) % 3
    for pair in zip(collections(torchmetrics_lite), collections(torchmetrics)):
        assert list(pair[0].keys()) == list(pair[1].keys())
        assert_same(*(metrics(*inputs) for metrics in pair))
        assert_same(*(metrics.compute() for metrics in pair))
