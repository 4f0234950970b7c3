"""`python -m torchmetrics_lite.audit`, as a maintainer runs it."""

import re

import pytest

from torchmetrics_lite._audit import reasons

from ..helpers import ROOT, python

AUDIT, PROGRAM = ("-m", "torchmetrics_lite.audit"), "tests/interop/audited.py"
EXPECTED = {
    "BinaryAUROC": r"4 .* 0\.5 would be 0\.9\d+\. Likely .Large or 16-bit logits",
    "BinaryAveragePrecision": "4 .* would be nan for one batch. Likely .A class without positives",
    "MulticlassAccuracy": "4 .* Likely .`ignore_index` names a class",
    "BinaryF1Score": "4 .* The same results",
    "BinaryRecall": "4 .* The same results",
    "MulticlassPrecision": "4 .* The same results",
    "accuracy": "4 .* The same results",
    "CosineSimilarity": "4 .* this library does not have it",
    "Hooked": "4 .* overrides the private _sync_dist",
    "BinaryConfusionMatrix": "1 .* (Ours raised|No result could be compared)",
}


def assert_reports_each_metric(report):
    for name, finding in EXPECTED.items():
        assert len(re.findall(rf"^{name}, tests/interop/audited.py:\d+ +{finding}", report, re.MULTILINE)) == 1, name


def test_it_reports_each_place_and_changes_nothing():
    plain, audited = (python(*audit, PROGRAM, "exit", check=False) for audit in ((), AUDIT))
    assert (audited.stdout, audited.returncode) == (plain.stdout, 3)
    assert_reports_each_metric(audited.stderr)


@pytest.mark.exhaustive
def test_a_module_is_reported_after_an_interrupt():
    done = python(*AUDIT, "-m", "tests.interop.audited", "interrupt", check=False)
    assert "KeyboardInterrupt" in done.stderr
    assert_reports_each_metric(done.stderr)


@pytest.mark.exhaustive
def test_of_two_ranks_one_reports():
    launcher = ("-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2)
    assert_reports_each_metric(python(*launcher, *AUDIT, PROGRAM, "ranks").stderr)


def test_each_reason_is_a_case_in_the_manual():
    page = (ROOT / "docs" / "switching.md").read_text()
    named = [value for name, value in vars(reasons).items() if name.isupper() and isinstance(value, str)]
    assert [reason for reason in (*named, *reasons.BY_NAME.values()) if f"| {reason}" not in page] == []
