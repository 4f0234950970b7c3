"""The package's shape: layers, imports, docstrings, and the code in the docs."""

import ast
import inspect
import re
import sys

import pytest

import torchmetrics_lite

from ..helpers import ROOT, python

PACKAGE = ROOT / "torchmetrics_lite"
# A module may import those in its own part, and the parts on earlier lines.
LAYERS = [
    "_common",
    "_kernels",
    "_metric_state _formulas",
    "_interop distributed",
    "_statistics _presentation utilities",
    "_definitions",
    "_accumulation",
    "_composition",
    "metric",
    "collections _partitions _built_in",
    "_resampling _token_metric",
    "wrappers",
    "aggregation _comparison",
    "classification regression functional results huggingface",
    "text",
    "_audit",
    "audit",
    "__init__",
]
LEVEL = {part: level for level, line in enumerate(LAYERS) for part in line.split()}


def imported_parts(path):
    folders = path.relative_to(PACKAGE).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level > len(folders):
            yield from [node.module.split(".")[0]] if node.module else [alias.name for alias in node.names]


def test_imports_point_down():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        upward = [other for other in imported_parts(path) if LEVEL[other] >= LEVEL[part]]
        assert not upward, f"{path} imports {upward}"


def test_importing_loads_nothing_heavy():
    code = "import sys, torch; before = set(sys.modules); import torchmetrics_lite; print(*set(sys.modules) - before)"
    loaded = {name.split(".")[0] for name in python("-c", code).stdout.split()}
    assert loaded - sys.stdlib_module_names == {"torchmetrics_lite"}


def public_names():
    t = torchmetrics_lite
    for module in (
        t,
        t.classification,
        t.functional,
        t.aggregation,
        t.regression,
        t.text,
        t.wrappers,
        t.distributed,
        t.results,
        t.utilities,
    ):
        for name in getattr(module, "__all__", vars(module)):
            if not name.startswith("_") and not inspect.ismodule(item := getattr(module, name)):
                yield name, item


def test_every_public_name_has_an_example():
    assert [name for name, item in public_names() if ">>>" not in (item.__doc__ or "")] == []


def test_the_reference_names_every_class():
    text = (ROOT / "docs" / "reference.md").read_text()
    stems = {re.sub("^(Binary|Multiclass|Multilabel)", "", name) for name in vars(torchmetrics_lite.classification)}
    assert [stem for stem in stems if stem[0].isupper() and f"`{stem}`" not in text] == []


PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_the_code_in_the_docs_runs_and_prints_what_they_show(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": __name__}
    for code, shown in re.findall(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", page.read_text(), re.DOTALL):
        exec(compile(code, str(page), "exec"), scope)
        printed = capsys.readouterr().out
        assert not shown or printed.split() == shown.split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
