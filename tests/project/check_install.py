"""Installs the wheel, the sdist, the git URL and an editable clone in a new environment, and runs the README's example.

It downloads packages, so it is not among the tests: `make test-install` runs it.
"""

import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLE, PRINTED = re.search(
    r"```python\n(.*?)```\n\n```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL
).groups()
PACKAGED = (".py", "py.typed", ".o", "manifest.json")
SCRIPT = """
import importlib.util, time, torch, torchmetrics_lite as t
assert importlib.util.find_spec("numba") is None
metric, scores, target = t.Accuracy("binary"), torch.tensor([0.9, 0.2]), torch.tensor([1, 1])
start = time.perf_counter()
assert metric(scores, target) == 0.5
print(f"first call {time.perf_counter() - start:.3f} s, from {t.__file__}")
assert t.backend_for(scores) == "numba"
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:

        def run(*command):
            return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout

        run("git", "clone", "--quiet", ROOT, "source")
        run(sys.executable, "-m", "build", "--outdir", folder, "source")
        (wheel,), (sdist,) = Path(folder).glob("*.whl"), Path(folder).glob("*.tar.gz")
        names = [name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name]
        assert all(name.startswith("torchmetrics_lite/") and name.endswith(PACKAGED) for name in names)
        assert not wheel.name.endswith("-any.whl")
        with tarfile.open(sdist) as archive:
            assert not any(name.endswith(".o") for name in archive.getnames())
        run(sys.executable, "-m", "venv", "environment")
        python = Path(folder, "environment", "bin", "python")
        for source in ([wheel], [sdist], [f"git+file://{ROOT}"], ["--editable", "./source"]):
            run(python, "-m", "pip", "install", *source)
            timing = run(python, "-W", "error", "-c", SCRIPT).strip()
            assert run(python, "-c", EXAMPLE).split() == PRINTED.split()
            run(python, "-m", "pip", "uninstall", "--yes", "torchmetrics_lite")
            print("works:", *source, f"({timing})")
