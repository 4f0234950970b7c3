"""The utilities against torchmetrics', its import paths, and the errors for what stays there."""

import functools
import importlib
import inspect
import pkgutil
import warnings

import pytest
import torch
import torchmetrics as tm

import torchmetrics_lite as lite

from ..helpers import assert_same, generator

SCORES, LABELS = torch.rand(6, 4, 2, generator=generator()), torch.randint(4, (6, 2), generator=generator())
X, Y = SCORES[:, 0, 0], SCORES[:, 1, 0]
CALLS = [
    *[(f"data.dim_zero_{name}", SCORES) for name in ("cat", "sum", "mean", "max", "min")],
    ("data.dim_zero_cat", [X, Y[0], Y]),
    ("data.to_onehot", LABELS),
    ("data.to_onehot", LABELS[:, 0].float(), 7),
    ("data.select_topk", SCORES),
    ("data.select_topk", SCORES, 2, 0),
    ("data.to_categorical", SCORES),
    ("compute.auc", X, Y, True),
    ("compute.auc", X.sort(descending=True).values[None], Y),
    ("compute.auc", torch.arange(6), LABELS[:, 0]),
    *[("compute._safe_divide", LABELS, torch.tensor([0, 3]), fill) for fill in (0.0, 1, "nan", "warn")],
    ("compute._safe_divide", X.double(), torch.tensor(0)),
    ("checks._check_same_shape", X, Y),
]


def found(library, path):
    return functools.reduce(getattr, path.split("."), library)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0])
def test_values_and_arguments_are_those_of_torchmetrics(call):
    ours, theirs = (found(library.utilities, call[0]) for library in (lite, tm))
    assert_same(ours(*call[1:]), theirs(*call[1:]))
    assert list(inspect.signature(ours).parameters) == list(inspect.signature(theirs).parameters)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (("data.dim_zero_cat", []), ValueError),
        (("data.to_onehot", LABELS, 2), RuntimeError),
        (("compute.auc", X, Y), ValueError),
        (("compute.auc", X, Y[1:], True), ValueError),
        (("checks._check_same_shape", X, Y[:, None]), RuntimeError),
    ],
)
def test_both_refuse_alike(call, error):
    for library in (lite, tm):
        with pytest.raises(error):
            found(library.utilities, call[0])(*call[1:])


@pytest.mark.parametrize("library", [lite, tm], ids=["ours", "theirs"])
@pytest.mark.parametrize("name", ["cat", "sum", "mean", "max", "min"])
def test_a_reduction_function_acts_as_its_name(library, name):
    class Kept(lite.Metric):
        def __init__(self, reduction, value):
            super().__init__()
            self.add_state("kept", torch.zeros(6), reduction)
            self.update(value)

        def update(self, value):
            self.kept = value

        def compute(self):
            return self.kept

    def merged(reduction):
        metric = Kept(reduction, X)
        metric.merge_state(Kept(reduction, Y))
        metric.merge_state(Kept(reduction, X * Y))
        return metric.compute()

    assert_same(merged(getattr(library.utilities, f"dim_zero_{name}")), merged(name))


def test_only_rank_zero_warns(monkeypatch):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for rank in "01":
            monkeypatch.setenv("LOCAL_RANK", rank)
            lite.utilities.rank_zero_warn(rank, lite.utilities.exceptions.TorchMetricsUserWarning)
    assert [(str(each.message), each.filename) for each in caught] == [("0", __file__)]


@pytest.mark.parametrize("package", ["classification", "functional.classification", "wrappers"])
def test_every_file_of_torchmetrics_is_here_with_its_public_names(package):
    files = {module.name for module in pkgutil.iter_modules(found(tm, package).__path__)} - {"base", "feature_share"}
    missing = []
    for file in files:
        ours, theirs = (importlib.import_module(f"{library.__name__}.{package}.{file}") for library in (lite, tm))
        defined = [name for name, item in vars(theirs).items() if getattr(item, "__module__", "") == theirs.__name__]
        missing += [f"{file}.{name}" for name in defined if not name.startswith("_") and not hasattr(ours, name)]
    assert files
    assert set(missing) <= {"specificity_sensitivity.specicity_at_sensitivity"}  # a misspelling, deprecated there


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (lite.regression, "KLDivergence"),
        (lite, "detection"),
        (lite.functional, "kl_divergence"),
        (lite.wrappers, "FeatureShare"),
    ],
)
def test_a_name_of_another_domain_is_missing_and_points_to_torchmetrics(module, name):
    assert getattr(module, name, None) is None
    with pytest.raises(AttributeError, match=r"from torchmetrics\. The two mix"):
        getattr(module, name)
    with pytest.raises(ImportError, match=name):
        exec(f"from {module.__name__} import {name}", {})
