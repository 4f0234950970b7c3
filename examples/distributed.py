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


def join_ranks(device):
    """Gives each rank a GPU of its own if there are enough, and starts the process group."""
    if device == "cuda" and torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"]):
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("nccl")
    else:
        dist.init_process_group("gloo")


@torch.no_grad()
def evaluate(model, dataset):
    metrics = MetricCollection(
        {
            "accuracy": MulticlassAccuracy(num_classes=10, average="micro"),
            "auroc": MulticlassAUROC(num_classes=10),
            "matrix": MulticlassConfusionMatrix(num_classes=10),
        }
    )
    # EvalSampler gives each image to exactly one rank.
    for images, target in DataLoader(dataset, batch_size=500, sampler=EvalSampler(dataset)):
        metrics.update(model(images), target)
    return metrics.compute()  # Every rank calls it, and gets the result over all ranks.


def main():
    options = digits.parser(__doc__).parse_args()
    if dist.is_torchelastic_launched():
        join_ranks(options.device)

    torch.set_num_threads(1)  # as under torchrun, so that one process trains the very same model
    (train_images, train_digits), (test_images, test_digits) = digits.load(options)
    model = digits.fit(train_images, train_digits, outputs=10, loss_function=torch.nn.CrossEntropyLoss())

    # An odd number of images, which DistributedSampler would pad with a repeat.
    result = evaluate(model, TensorDataset(test_images[:9999], test_digits[:9999]))

    if not dist.is_initialized() or dist.get_rank() == 0:
        matrix = result["matrix"].cpu().numpy()
        print(f"{matrix.sum()} images: accuracy {result['accuracy']:.4f}, AUROC {result['auroc']:.4f}")
        print(matrix)
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
