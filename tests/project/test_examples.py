"""The examples and the benchmark, as a user runs them."""

import argparse
import gzip
import re
import runpy
from dataclasses import replace

import matplotlib
import pytest
import torch
from sklearn.metrics import roc_auc_score

from benchmarks import answers, experience, races, tokens, values, workloads
from examples import digits

from ..helpers import ROOT, python

ON_CPU = ("--device", "cpu")


def test_mnist(tmp_path):
    printed = python("examples/mnist.py", *ON_CPU, "--out", tmp_path).stdout
    for figure in ("accuracy 0.9108", "0.9206", "[[9031, 77], [246, 646]]", "F1Score    0.8000", "AUROC      0.9657"):
        assert figure in printed
    assert "count with the numba backend" in printed
    assert {file.stem for file in tmp_path.glob("*.png")} == {"roc", "digits", "mistakes", "confusion", "sweep"}
    table = printed.split("On all 10,000 test images:\n")[1].split("\n\n")[0].splitlines()[1:]
    assert [row.split()[0] for row in table] == [f"{threshold:.4f}" for threshold in torch.linspace(0.1, 0.9, 20)]
    checked_recall = re.search(r"Checked on the other 5,000.*\nrecall +([\d.]+)", printed)[1]
    assert float(checked_recall) >= 0.9


@pytest.mark.exhaustive
def test_multiclass_multilabel():
    printed = python("examples/multiclass_multilabel.py", *ON_CPU).stdout
    assert float(printed.split("\naccuracy")[1].split()[0]) > 0.89
    assert "label cardinality     1.3749" in printed


@pytest.mark.exhaustive
def test_results_table(tmp_path):
    printed = python("examples/results_table.py", *ON_CPU, "--out", tmp_path).stdout
    value, low, high = map(float, re.search(r"\nhidden layer - linear +(\S+) \[(\S+), (\S+)\]", printed).groups())
    assert 0 < low < value < high < 0.05
    assert {file.name for file in tmp_path.iterdir()} == {"results.tex", "results.png"}


def test_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with matplotlib.rc_context():
        frame = runpy.run_path(str(ROOT / "examples" / "study.py"))["frame"]
    area = roc_auc_score(frame["truth"] == "malignant", frame["ours"])
    assert f"mathbf{{{100 * area:.1f}}}" in (tmp_path / "out" / "table.tex").read_text()
    assert len(list(tmp_path.glob("out/*_by_site.png"))) == 2


def test_leaderboard():
    summary = runpy.run_path(str(ROOT / "examples" / "leaderboard.py"))["summary"]
    assert [entry.model for entry in summary.entries][::4] == ["large", "tiny"]
    assert summary["tiny", "accuracy"].ranks == (5, 5)
    assert summary["medium", "accuracy"].ranks == summary["medium, tuned", "accuracy"].ranks


@pytest.mark.exhaustive
@pytest.mark.filterwarnings("ignore")
def test_the_benchmark_of_answers_runs(capsys):
    answers.against_polars(torch.device("cpu"), users=50, rounds=1, turn=1e-4)
    answers.growth(torch.device("cpu"), scale=0.001)
    assert capsys.readouterr().out.count("\n| ") == len(answers.JOBS) + 5


def test_two_heads():
    summary = runpy.run_path(str(ROOT / "examples" / "two_heads.py"))["summary"]
    errors = {entry.metric: entry for entry in summary.entries if "MAE" in entry.metric}
    assert len(errors) == 4
    noisy = next(entry for name, entry in errors.items() if "Pune" in name)
    assert all(entry.high < noisy.low for entry in errors.values() if entry is not noisy)


@pytest.mark.exhaustive
def test_two_ranks_count_what_one_process_does():
    launcher = ("-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2)
    together = python(*launcher, "examples/distributed.py", *ON_CPU).stdout
    assert together == python("examples/distributed.py", *ON_CPU).stdout
    assert together.startswith("9999 images")


@pytest.mark.parametrize("damage", ["missing", "cut", "cut while packed", "not an image"])
def test_missing_or_damaged_data_gets_one_line(tmp_path, damage):
    (raw := tmp_path / "MNIST" / "raw").mkdir(parents=True)
    for file in digits.SAMPLE.glob("*.gz") if damage != "missing" else ():
        if damage == "cut while packed":
            (raw / file.name).write_bytes(file.read_bytes()[:2000])
        else:
            (raw / file.stem).write_bytes(gzip.decompress(file.read_bytes())[:2000] if damage == "cut" else b"<html>")
    with pytest.raises(SystemExit, match=r"^[^\n]*missing or damaged[^\n]*--download[^\n]*$"):
        digits.load(argparse.Namespace(data=tmp_path, download=False, device="cpu"))


@pytest.mark.filterwarnings("ignore")
def test_the_benchmark_runs_and_its_contenders_agree(capsys):
    small = [replace(work, shape=(200, *[5] * (len(work.shape) - 1))) for work in workloads.HEADLINE + workloads.LARGE]
    races.table("", small, torch.device("cpu"), rounds=1, turn=1e-4)
    assert len(re.findall(r"s \((torchmetrics|torcheval|ignite)\)", capsys.readouterr().out)) == len(small)
    quickly = {"device": torch.device("cpu"), "rounds": 1, "turn": 1e-4}
    masked = [replace(work, shape=(20, *[5] * (len(work.shape) - 1))) for work in values.MASKED]
    values.masks(workloads=masked, **quickly)
    values.regression(shapes=[(20,), (20, 3)], **quickly)
    values.rank_correlation(rows=200, **quickly)
    assert len(capsys.readouterr().out.splitlines()) == len(values.MASKED) + 5
    tokens.table(batches=[((2, 3, 20), torch.float32)], **quickly)
    assert capsys.readouterr().out.count("2 x 3 x 20 float32") == 4
    experience.billion(torch.device("cpu"), total=1000)
    assert "| 1,000 |" in capsys.readouterr().out
