"""What `help`, `repr` and a notebook show."""

import inspect
import re

import torch

import torchmetrics_lite as t
from torchmetrics_lite import classification as c, functional as f
from torchmetrics_lite._help import SHARED_ARGUMENTS, constructor_of
from torchmetrics_lite.classification import _signatures

from .helpers import python
from .registry import REGISTRY
from .test_package import public_names

NO_ARGUMENTS_TO_EXPLAIN = {"InvalidInputError", *t.results.__all__, *t.utilities.__all__}
PUBLIC = {name: item for name, item in public_names() if name not in NO_ARGUMENTS_TO_EXPLAIN}
CLASSIFICATION = {name: PUBLIC[name] for name in (*c.__all__, *f.classification.__all__)}
INPUTS = {"preds", "preds_a", "preds_b", "target", "groups"}
SHAPE = re.compile(r"\((N|batch), [^)]*\)|any shape")
KEYWORDS = {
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


def test_every_argument_is_explained():
    for name, item in PUBLIC.items():
        inputs = {role for role in INPUTS if f"`{role}`" in item.__doc__}
        assert set(parameters(constructor_of(item))) <= set(explained(item)) | inputs, name
    for name in c.__all__:
        assert set(parameters(PUBLIC[name].update)) == set(explained(PUBLIC[name].update)), name
        assert {"from_logits", "nan_strategy", "sync_on_compute", "process_group"} <= set(explained(PUBLIC[name]))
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
