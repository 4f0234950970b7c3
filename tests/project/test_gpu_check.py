"""`make gpu-check` needs no more than the packages that docs/speed.md lists."""

import importlib.metadata
import re

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..helpers import ROOT, python

COLLECT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))
import pytest

class Listing:
    def pytest_itemcollected(self, item):
        if item.get_closest_marker("cuda"):
            print("on CUDA:", item.nodeid, file=sys.__stderr__)

assert pytest.main(["--collect-only", "-qq", "-s", "tests"], [Listing()]) == 0
from benchmarks import __main__ as benchmark
import torch
benchmark.run(["headline"], torch.device("cpu"), float("inf"), ["BinaryF1Score `update`, 256"])
"""


def with_requirements(names):
    found = [canonicalize_name(name) for name in names]
    for name in found:
        needed = map(Requirement, importlib.metadata.requires(name) or ())
        found += {canonicalize_name(x.name) for x in needed if not x.marker or x.marker.evaluate({"extra": ""})} - {
            *found
        }
    return set(found)


def modules_not_listed():
    listed = re.search(r"pip install (pytest.*)", (ROOT / "docs" / "speed.md").read_text())[1].split()
    present = with_requirements(["torchmetrics_lite", "setuptools", *listed])
    owners = importlib.metadata.packages_distributions()
    return [module for module, names in owners.items() if present.isdisjoint(map(canonicalize_name, names))]


@pytest.mark.exhaustive
def test_every_cuda_test_is_collected_and_the_benchmark_starts():
    hidden = modules_not_listed()
    assert {"pandas", "seqeval", "numba", "torcheval"} <= set(hidden)
    runs = [python("-c", COLLECT, *names, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1) for names in (hidden, [])]
    with_few, with_all = (re.findall("on CUDA: .*", run.stderr) for run in runs)
    assert with_few == with_all != []
    assert "skipped: torcheval, ignite" in runs[0].stdout
    assert "(torchmetrics)" in runs[0].stdout
