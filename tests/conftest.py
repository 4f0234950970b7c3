import os

import pytest
import torch
from hypothesis import HealthCheck, settings

from torchmetrics_lite._kernels.backends import require_recent_triton

if not torch.cuda.is_available():
    os.environ.setdefault("TRITON_INTERPRET", "1")  # Triton reads it when a kernel is defined.
os.environ.setdefault("MPLBACKEND", "Agg")
os.environ["HF_HUB_OFFLINE"] = "1"
torch.set_num_threads(1)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
