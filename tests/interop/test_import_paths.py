"""The public modules: torchmetrics' import paths, and the pickles that name former ones."""

import importlib
import inspect
import pickle
import pkgutil

import pytest
import torch

import torchmetrics_lite
from torchmetrics_lite import classification, functional

from ..helpers import DATA, assert_same, fed

every_package = pytest.mark.parametrize("package", ["classification", "functional.classification"])
DEPRECATED = {"specicity_at_sensitivity"}  # A misspelling, which torchmetrics keeps with a warning.


def defined_names(package):
    """The public names that each public module of the package defines, by module."""
    names = {}
    for entry in pkgutil.iter_modules(importlib.import_module(package).__path__):
        if not entry.name.startswith("_"):
            module = importlib.import_module(f"{package}.{entry.name}")
            own = [name for name, item in vars(module).items() if inspect.getmodule(item) is module]
            names[entry.name] = {name for name in own if not name.startswith("_")}
    return names


@every_package
def test_each_name_is_in_the_same_module_as_in_torchmetrics(package):
    ours = defined_names(f"torchmetrics_lite.{package}")
    theirs = {module: names - DEPRECATED for module, names in defined_names(f"torchmetrics.{package}").items() if names}
    assert len(theirs) == 26
    assert {module: ours.get(module) for module in theirs} == theirs


@every_package
def test_a_star_import_gives_every_metric_and_no_module(package):
    defined = set().union(*defined_names(f"torchmetrics_lite.{package}").values())
    imported = {}
    exec(f"from torchmetrics_lite.{package} import *", {}, imported)
    assert set(imported) == defined
    assert all(map(callable, imported.values()))


def test_a_function_outlasts_the_import_of_its_module():
    module = importlib.import_module("torchmetrics_lite.functional.classification.accuracy")
    assert functional.accuracy is functional.classification.accuracy is module.accuracy
    assert pickle.loads(pickle.dumps(functional.accuracy)) is module.accuracy


@pytest.fixture
def pickled():
    """Made by release 0.1.0: a metric of each of its class modules after one batch, and a function of each module."""
    return pickle.loads((DATA / "modules_v1.pickle").read_bytes())


def test_a_version_1_pickle_of_each_class_module_loads_and_goes_on(pickled):
    assert len(pickled["metrics"]) == 17
    for entry in pickled["metrics"]:
        make = getattr(classification, entry["class"], None) or getattr(torchmetrics_lite, entry["class"])
        loaded, first = entry["metric"], [torch.tensor(values) for values in entry["inputs"]]
        unbroken = fed(make(**entry["arguments"]), *first)
        assert type(loaded) is make
        assert_same(loaded.compute(), unbroken.compute())
        second = [first[0].flip(0), *first[1:]]
        assert_same(fed(loaded, *second).compute(), fed(unbroken, *second).compute())


def test_a_version_1_pickle_of_a_wrapper_loads_and_goes_on(pickled):
    result = fed(pickled["wrapper"], [1, 1], [0, 1]).compute()  # It held the predictions [0, 2, 1, 2] for [0, 1, 1, 2].
    assert_same(
        result, {"multiclassrecall_a": 1 / 2, "multiclassrecall_b": 2 / 3, "multiclassrecall_c": 1.0}, dtypes=False
    )


def test_a_version_1_pickle_of_each_function_module_loads(pickled):
    assert len(pickled["functions"]) == 12
    assert pickled["functions"] == {name: getattr(functional, name) for name in pickled["functions"]}
