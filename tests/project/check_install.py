"""Installs the wheel, the sdist and the git repository in a new environment, and runs the README's example.

It downloads packages, so it is not among the tests: `make test-install` runs it.
"""

import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLE, PRINTED = re.search(
    r"```python\n(.*?)```\n\n```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL
).groups()
SCRIPT = """
import torch, torchmetrics_lite as t
assert "site-packages" in t.__file__ and t.backend_for(torch.zeros(1)) == "numba"
with t.use_backend("numba"):
    assert t.Accuracy("binary")([0.9, 0.2], [1, 1]) == 0.5
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:

        def run(*command):
            return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout

        run("git", "clone", "--quiet", ROOT, "source")
        run(sys.executable, "-m", "build", "--outdir", folder, "source")
        (wheel,), (sdist,) = Path(folder).glob("*.whl"), Path(folder).glob("*.tar.gz")
        names = [name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name]
        assert all(name.startswith("torchmetrics_lite/") and name.endswith((".py", "py.typed")) for name in names)
        run(sys.executable, "-m", "venv", "environment")
        python = Path(folder, "environment", "bin", "python")
        for source in (wheel, sdist, f"git+file://{ROOT}"):
            run(python, "-m", "pip", "install", source)
            run(python, "-W", "error", "-c", SCRIPT)
            assert run(python, "-c", EXAMPLE).split() == PRINTED.split()
            run(python, "-m", "pip", "uninstall", "--yes", "torchmetrics_lite")
            print("works:", source)
