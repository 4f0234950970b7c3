"""`make gpu-check` needs no more than the packages that docs/speed.md lists."""

import importlib.metadata
import re

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..helpers import ROOT, python

COLLECT = """
import sys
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


def link_listed_packages(folder):
    listed = re.search(r"pip install (pytest.*)", (ROOT / "docs" / "speed.md").read_text())[1].split()
    for distribution in map(importlib.metadata.distribution, with_requirements(["torchmetrics_lite", *listed])):
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (folder / name).exists():
                (folder / name).symlink_to(distribution.locate_file(name))


@pytest.mark.exhaustive
def test_every_cuda_test_is_collected_and_the_benchmark_starts(tmp_path):
    link_listed_packages(tmp_path)
    assert not {"pandas", "seqeval", "numba"} & {path.name for path in tmp_path.iterdir()}
    with_few, with_all = python("-S", "-c", COLLECT, PYTHONPATH=tmp_path), python("-c", COLLECT)
    assert re.findall("on CUDA: .*", with_few.stderr) == re.findall("on CUDA: .*", with_all.stderr) != []
    assert "skipped: torcheval, ignite" in with_few.stdout
    assert "(torchmetrics)" in with_few.stdout
