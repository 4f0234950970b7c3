import os

import pytest
import torch
from hypothesis import HealthCheck, settings

from torchmetrics_lite._kernels import label_ranks, label_sets, losses, warm_up, weighted_counts
from torchmetrics_lite._kernels.backends import forced, require_recent_triton
from torchmetrics_lite._kernels.dispatch import Family

if not torch.cuda.is_available():
    os.environ.setdefault("TRITON_INTERPRET", "1")  # Triton reads it when a kernel is defined.
os.environ.setdefault("MPLBACKEND", "Agg")
os.environ["HF_HUB_OFFLINE"] = "1"
torch.set_num_threads(1)
warm_up.skip()  # Small batches must reach the kernels here. A test's subprocess warms up as a user's does.

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--all-kernels", action="store_true", help="also compile the CPU's summing kernels at first use")


def pytest_configure(config):
    """Numba's summing kernels take minutes to compile. A quick run leaves their work to NumPy."""

    def backend_for(family, options, tensor, usual=Family._backend_for):
        backend = usual(family, options, tensor)
        is_summing = family in (losses.KERNEL, label_ranks.KERNEL, label_sets.KERNEL, weighted_counts.KERNEL)
        return "numpy" if is_summing and backend == "numba" and not forced.get() else backend

    if not config.getoption("--all-kernels"):
        Family._backend_for = backend_for


def pytest_collection_modifyitems(config, items):
    if not torch.cuda.is_available():
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("cuda")])
        items[:] = [item for item in items if not item.get_closest_marker("cuda")]


def pytest_runtest_setup(item):
    """A test that needs the CUDA kernels has "triton" in its name or among its parameters."""
    if "triton" in item.name:
        try:
            require_recent_triton()
        except ImportError as error:
            pytest.skip(f"The triton backend cannot be imported: {error}")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)], scope="session")
def device(request):
    return torch.device(request.param, 0) if request.param == "cuda" else torch.device("cpu")
