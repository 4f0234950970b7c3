"""The CPU's kernels are built with the package, and only whole and current ones run."""

import json
import shutil

import pytest
import torch

from torchmetrics_lite import use_backend
from torchmetrics_lite._kernels.numba_runtime import library, manifest
from torchmetrics_lite._kernels.ranking.options import CURVE
from torchmetrics_lite._statistics.specs import forget_specs

from ..helpers import ROOT, assert_same, fed, python
from ..registry import every_statistic

BUILT = manifest.BUILT.relative_to(ROOT)
COUNT = """if True:
    import torch, warnings
    warnings.simplefilter("always", UserWarning)
    from torchmetrics_lite import backend_for, functional as f
    for function in (f.binary_accuracy, f.binary_auroc, f.binary_accuracy):
        print(float(function([0.1, 0.6, 0.4, 0.9], [0, 0, 1, 1])))
    print(backend_for(torch.zeros(1)))
"""


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / "torchmetrics_lite", tmp_path / "torchmetrics_lite")
    shutil.copy(ROOT / "build_kernels.py", tmp_path)
    return tmp_path


def test_a_script_counts_on_the_kernels_without_numba_or_a_process():
    guards = """if True:
        import sys
        sys.modules["numba"] = None
        import torch
        def refuse(event, _):
            assert event not in ("subprocess.Popen", "os.fork", "os.posix_spawn", "os.exec", "os.system")
        sys.addaudithook(refuse)
    """
    done = python("-c", f"{guards}\n{COUNT}")
    assert done.stdout.split() == ["0.5", "0.75", "0.5", "numba"]
    assert "torchmetrics_lite" not in done.stderr


def rewrite(path, change):
    path.write_bytes(change(path.read_bytes()))


def change_manifest(clone, **fields):
    rewrite(clone / BUILT / "manifest.json", lambda text: json.dumps(json.loads(text) | fields).encode())


FAULTS = {
    "missing.*make kernels": lambda clone: shutil.rmtree(clone / BUILT),
    "damaged.*make kernels": lambda clone: rewrite(clone / BUILT / "manifest.json", lambda text: text[:99]),
    r"damaged \(count_entries_float32.*make kernels": lambda clone: [
        rewrite(path, lambda code: code[:999] + bytes(99) + code[1098:]) for path in (clone / BUILT).glob("count_e*")
    ],
    "older than their source, tally.py.*make kernels": lambda clone: rewrite(
        clone / "torchmetrics_lite/_kernels/tally.py", lambda text: text + b"# changed\n"
    ),
    "built for riscv64.*make kernels": lambda clone: change_manifest(clone, machine="riscv64"),
    "a processor with avx9.*BACKEND=torch": lambda clone: change_manifest(clone, processors={"future": ["avx9"]}),
}


@pytest.mark.parametrize("words", FAULTS)
def test_unusable_kernels_are_refused_with_the_reason_and_the_way_out(words, clone, monkeypatch):
    FAULTS[words](clone)
    monkeypatch.setattr(manifest, "KERNELS", clone / "torchmetrics_lite/_kernels")
    monkeypatch.setattr(manifest, "BUILT", clone / BUILT)
    for name in ("_current_manifest", "usable_processor", "load"):
        monkeypatch.setattr(library, name, getattr(library, name).__wrapped__)
    with pytest.raises(RuntimeError, match=words):
        library.load("count_entries", "float32")


def test_without_kernels_torch_counts_with_one_warning(clone):
    shutil.rmtree(clone / BUILT)
    done = python("-c", COUNT, cwd=clone)
    assert done.stdout.split() == ["0.5", "0.75", "0.5", "torch"]
    assert done.stderr.count("counts with torch") == done.stderr.count("make kernels") == 1


@every_statistic
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_code_for_the_oldest_processor_equals_the_reference(case, monkeypatch):
    """All other tests run the code for the newest that this machine has."""
    weights = {"sample_weight": torch.linspace(0, 2, 53)} if case.weighs and not case.samplewise else {}

    def results(backend):
        with use_backend(backend):
            metrics = (fed(case.make(), *case.inputs(rows=53), **keywords) for keywords in ({}, weights))
            return [case.view(metric.compute()) for metric in metrics]

    def forget_kernels():
        library.load.cache_clear(), forget_specs(), CURVE.forget_plans()

    monkeypatch.setattr(library, "usable_processor", lambda: list(manifest.read_manifest().processors)[-1])
    forget_kernels()
    try:
        assert_same(results("numba"), results("torch"))
    finally:
        forget_kernels()


def build(clone, check=True):
    """With a torch that cannot be imported."""
    (clone / "torch.py").write_text("raise ImportError")
    return python("build_kernels.py", cwd=clone, check=check)


@pytest.mark.exhaustive
def test_the_build_needs_no_torch_and_repeats_only_what_is_out_of_date(clone):
    build(clone)  # This Numba may be newer or older than the one that built the package.
    assert build(clone).stdout == ""
    rewrite(clone / "torchmetrics_lite/_kernels/hashing/cpu_loops.py", lambda text: text + b"# changed\n")
    next((clone / BUILT).glob("count_pairs_float32.*")).write_bytes(b"damaged")
    assert sorted(build(clone).stdout.splitlines()) == ["built count_pairs_float32", "built hash_ids"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("body", ["return np.ones(count).sum()", "assert count > 0\n    return 0"])
def test_the_build_refuses_a_kernel_that_needs_numbas_runtime(clone, body):
    for path in clone.glob("torchmetrics_lite/_kernels/*/cpu_*.py"):
        path.unlink()
    source = f"import numpy as np\nfrom ..numba_blocks.entry import Kernel\n@Kernel\ndef probe(count):\n    {body}\n"
    (clone / "torchmetrics_lite/_kernels/hashing/cpu_probe.py").write_text(source)
    done = build(clone, check=False)
    assert done.returncode
    assert "probe needs" in done.stderr
