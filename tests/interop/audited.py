"""A program on torchmetrics alone, for the audit. It prints all that the audit must not change."""

import hashlib
import pickle
import sys

import torch
import torchmetrics as tm


class Hooked(tm.SumMetric):
    def _sync_dist(self, *args, **kwargs):
        return super()._sync_dist(*args, **kwargs)


def main(ending):
    if ending == "ranks":
        torch.distributed.init_process_group("gloo")
    torch.manual_seed(0)
    kinds = {"f1": tm.F1Score, "recall": tm.Recall, "auroc": tm.AUROC}
    metrics = tm.MetricCollection({name: kind(task="binary") for name, kind in kinds.items()}).clone(prefix="val/")
    by_class = tm.ClasswiseWrapper(tm.classification.MulticlassPrecision(2, average=None))
    stepwise, cosine, hooked = tm.AveragePrecision("binary"), tm.CosineSimilarity(), Hooked()
    lenient = tm.classification.MulticlassAccuracy(3, validate_args=False, ignore_index=1)
    refused = tm.classification.BinaryConfusionMatrix(validate_args=False, normalize="all", compute_with_cache=False)
    for step in range(4):
        target = torch.rand(50) < 0.5
        logits = 30 + torch.randn(50) + 2 * target
        metrics.update(logits, target)
        by_class.update(torch.randn(50, 2), target.long())
        stepwise(torch.rand(50), target & (step > 0))
        cosine.update(torch.randn(5, 3), torch.randn(5, 3))
        hooked.update(1)
        lenient.update(torch.randint(3, (50,)), torch.randint(3, (50,)))
        print(tm.functional.accuracy(logits - 31, target, task="binary"))
    refused.update(torch.tensor([0.2, 0.3]), torch.tensor([0.5, 1.0]))
    print(metrics.compute(), by_class.compute(), stepwise.compute(), lenient.compute(), torch.rand(1), sys.argv[1:])
    print(
        sorted(vars(hooked)), hashlib.sha256(repr(pickle.loads(pickle.dumps(metrics)).compute()).encode()).hexdigest()
    )
    print(b"torchmetrics_lite" in pickle.dumps((metrics, hooked, tm.functional.accuracy)))
    if ending == "exit":
        sys.exit(3)
    if ending == "interrupt":
        raise KeyboardInterrupt


if __name__ == "__main__":
    main(sys.argv[1])
