"""Evaluates a model on several ranks, which gives the same counts as one process.

torchrun --nproc-per-node 2 examples/distributed.py
"""

import os

import digits
import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, TensorDataset

from torchmetrics_lite import MetricCollection
from torchmetrics_lite.classification import MulticlassAccuracy, MulticlassAUROC, MulticlassConfusionMatrix
from torchmetrics_lite.distributed import EvalSampler

options = digits.parser(__doc__).parse_args()
if dist.is_torchelastic_launched():
    own_gpu = options.device == "cuda" and torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    if own_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if own_gpu else "gloo")

torch.set_num_threads(1)  # as under torchrun, so that one process trains the very same model
(x, y), (test_x, test_y) = digits.load(options)
model = digits.fit(x, y, 10, torch.nn.functional.cross_entropy)

# An odd number of images, which DistributedSampler would pad with a repeat.
test = TensorDataset(test_x[:9999], test_y[:9999])
metrics = MetricCollection(
    [MulticlassAccuracy(10, average="micro"), MulticlassAUROC(10), MulticlassConfusionMatrix(10)]
)
for pixels, target in DataLoader(test, batch_size=500, sampler=EvalSampler(test)):
    metrics.update(model(pixels), target)
result = metrics.compute()  # Every rank calls it, and gets the result over all ranks.

if not dist.is_initialized() or dist.get_rank() == 0:
    matrix = result["MulticlassConfusionMatrix"].cpu()
    print(f"{matrix.sum()} images: accuracy {result['MulticlassAccuracy']:.4f}, AUROC {result['MulticlassAUROC']:.4f}")
    print(matrix.numpy())
if dist.is_initialized():
    dist.destroy_process_group()
