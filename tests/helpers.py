"""Comparing results of any kind, and running code in another process."""

import contextlib
import dataclasses
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path
from unittest import mock

import torch

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"


def assert_same(got, want, tolerance=1e-6, dtypes=True):
    """Equal in structure, shape and dtype. Integers must be equal, and floats close."""
    if dataclasses.is_dataclass(want):
        names = [field.name for field in dataclasses.fields(want) if field.compare]
        got, want = ({name: getattr(result, name) for name in names} for result in (got, want))
    if isinstance(want, dict):
        assert list(got) == list(want)
        got, want = list(got.values()), list(want.values())
    if isinstance(want, list | tuple):
        assert isinstance(got, type(want))
        assert len(got) == len(want)
        for ours, theirs in zip(got, want):
            assert_same(ours, theirs, tolerance, dtypes)
    elif want is None or isinstance(want, str | frozenset):
        assert got == want
    else:
        got, want = (x if isinstance(x, torch.Tensor) else torch.as_tensor(x, dtype=torch.float64) for x in (got, want))
        slack = tolerance if got.is_floating_point() or want.is_floating_point() else 0
        options = {"rtol": slack, "atol": slack, "equal_nan": True, "check_dtype": dtypes}
        torch.testing.assert_close(got.detach().cpu(), want.detach().cpu(), **options)


def assert_close(got, want, tolerance=1e-6):
    """Equal in shape, and close in value, whatever holds the numbers."""
    assert_same(*(torch.as_tensor(x, dtype=torch.float64) for x in (got, want)), tolerance)


def fed(metric, *inputs, **keywords):
    metric.update(*inputs, **keywords)
    return metric


def heard(call):
    """Its result, and the texts of its warnings."""
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        return call(), [str(warning.message) for warning in told]


def generator(seed=0):
    return torch.Generator().manual_seed(seed)


def python(*arguments, check=True, cwd=ROOT, **environment):
    """Runs Python with the package on its path. A variable that is None is unset."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    variables = {**os.environ, "PYTHONPATH": path, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", **environment}
    variables = {name: str(value) for name, value in variables.items() if value is not None}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True, timeout=280, check=False)
    assert done.returncode == 0 or not check, done.stdout[-3000:] + done.stderr[-6000:]
    return done


def run_from_the_manual(page, *markers):
    """Runs the blocks of a page that hold one of these words, and returns their variables."""
    page, scope = ROOT / "docs" / page, {"__name__": __name__}
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        if any(marker in code for marker in markers):
            exec(compile(code, str(page), "exec"), scope)
    return scope


@contextlib.contextmanager
def kernel_launches():
    """Yields a list that gains an entry for each launch of a Numba kernel over a batch."""
    from torchmetrics_lite._kernels.numba_runtime import launcher

    launches, table_address = [], launcher.table_address

    def noting(table, *requirements):
        if table.dtype == torch.int64:
            launches.append(len(table))
        return table_address(table, *requirements)

    with mock.patch.object(launcher, "table_address", noting):
        yield launches
