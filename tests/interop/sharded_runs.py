"""The manual's recipes for Accelerate and FSDP, for two ranks under torchrun."""

import copy
import os

import torch
from accelerate import Accelerator
from sklearn.metrics import confusion_matrix
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import init_device_mesh
from torch.utils.data import TensorDataset

from torchmetrics_lite.classification import MulticlassConfusionMatrix

from ..helpers import run_from_the_manual

if __name__ == "__main__":
    accelerator = Accelerator(cpu=True)
    assert accelerator.num_processes == 2
    torch.manual_seed(0)
    scope = run_from_the_manual("training.md", "import torch\n", "import EvalSampler", "def evaluate_")
    model = scope["model"]
    prepared = accelerator.prepare(copy.deepcopy(model))
    sharded = fully_shard(copy.deepcopy(model), mesh=init_device_mesh("cpu", (2,)))
    for rows in (1, 37, 65):  # With 65, one rank has a batch more than the other.
        inputs, target = scope["data"][:rows]
        want = confusion_matrix(target, model(inputs).argmax(1), labels=range(3)).tolist()
        data = TensorDataset(inputs, target)
        assert scope["evaluate_accelerated"](accelerator, prepared, data, MulticlassConfusionMatrix(3)).tolist() == want
        assert scope["evaluate_sharded"](sharded, data, MulticlassConfusionMatrix(3)).tolist() == want
    print("passed", flush=True)
    accelerator.end_training()
    os._exit(0)  # FSDP keeps gloo's threads alive, and now and then they abort an interpreter that shuts down.
