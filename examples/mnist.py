"""Is it a 5? Trains two logistic models on MNIST, and asks how good they are."""

from pathlib import Path

import digits
import matplotlib.pyplot as plt
import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy, pad
from tqdm import trange

from torchmetrics_lite import MetricCollection, classification as metrics

flags = digits.parser(__doc__)
flags.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="where the pictures go")
options = flags.parse_args()
# A first column of ones makes the bias weight 0.
(x, y), (test_x, test_y) = [(pad(pixels, (1, 0), value=1), digit == 5) for pixels, digit in digits.load(options)]
random = np.random.RandomState(42)


def train(epochs):
    weights = torch.tensor(random.normal(0, (2 / 786) ** 0.5, 785)).to(x).requires_grad_()
    optimizer, accuracy = torch.optim.SGD([weights], lr=0.6 / len(x)), metrics.BinaryAccuracy(from_logits=True)
    for _ in (progress := trange(epochs, desc=f"{epochs} epochs")):
        optimizer.zero_grad()
        cross_entropy(logits := x @ weights, y.float(), reduction="sum").backward()
        optimizer.step()
        progress.set_postfix(accuracy=f"{accuracy(logits, y):.4f}", refresh=False)
    return weights.detach()


def evaluate(metric, *columns):
    """Streams scores and targets through a metric, a batch at a time."""
    for batch in zip(*(column.split(1000) for column in columns)):
        metric.update(*batch)
    return metric


models = {"10 epochs": train(10), "300 epochs": train(300)}
short, long = (test_x @ weights for weights in models.values())
print(f"\n{len(x):,} training and {len(test_x):,} test images on {x.device}")

print("\nBetter than guessing?")
print(f"always no: accuracy {evaluate(metrics.BinaryAccuracy(), long, test_y).baseline('majority'):.4f}")
print(f"{'':12}training loss  training accuracy  test accuracy")
for name, weights in models.items():
    loss = evaluate(metrics.BinaryLogLoss(), x @ weights, y).compute()
    seen, unseen = (evaluate(metrics.BinaryAccuracy(), a @ weights, b).compute() for a, b in ((x, y), (test_x, test_y)))
    print(f"{name:12}{loss:13.4f}{seen:19.4f}{unseen:15.4f}")

print("\nHow good is the 300-epoch model, with 95% intervals?")
matrix = evaluate(metrics.BinaryConfusionMatrix(), long, test_y)
print(f"[[TN, FP], [FN, TP]] = {matrix.compute().tolist()}")
scores = MetricCollection(metrics.BinaryAccuracy(), metrics.BinaryPrecision(), metrics.BinaryRecall())
scores.add_metrics(metrics.BinaryF1Score(), metrics.BinaryAUROC())
for name, metric in evaluate(scores, long, test_y).items():
    print(f"{name.removeprefix('Binary'):10}{metric.confidence_interval()}")

print("\nDo 300 epochs beat 10?")
print(evaluate(metrics.BinaryComparison(), long, short, test_y).compute())

print("\nWhich threshold?")
print(evaluate(metrics.BinaryThresholdSweep(np.linspace(0.1, 0.9, 20)), long, test_y).compute())
sweep = evaluate(metrics.BinaryThresholdSweep(), x @ models["300 epochs"], y)
point = sweep.compute().best("precision", min_recall=0.9, confidence=0.95)
print(f"For 90% recall, the training data suggests threshold {point.threshold:.4f}:")
for name, kind in (("recall", metrics.BinaryRecall), ("precision", metrics.BinaryPrecision)):
    checked = evaluate(kind(threshold=point.threshold), long, test_y).confidence_interval()
    print(f"{name:10}{getattr(point, name):.4f} there, and on the test data {checked}")
print("A model scores better on the data it was fitted to, so choose real thresholds on held-out data.")

mistakes = ((long > 0) != test_y).nonzero()[:, 0]
worst = mistakes[long[mistakes].abs().argsort(descending=True)[:16]].tolist()
print(f"\nThe most confident mistakes are test images {worst[:5]}.")
grid = plt.figure(figsize=(8, 5.4), layout="constrained")
titles = "The first test images, with P(5): right in green, wrong in red", "The most confident mistakes"
for part, title, shown in zip(grid.subfigures(2), titles, (range(16), worst)):
    part.suptitle(title)
    for ax, index in zip(part.subplots(2, 8).flat, shown):
        ax.imshow(test_x[index, 1:].view(28, 28).cpu(), cmap="gray_r")
        ax.set_title(f"{long[index].sigmoid():.4f}", color="red" if index in mistakes else "green", fontsize=10)
        ax.set_axis_off()

roc, ax = evaluate(metrics.BinaryROC(), short, test_y).plot(label="10 epochs")
evaluate(metrics.BinaryROC(), long, test_y).plot(ax=ax, label="300 epochs")
pictures = {"roc": roc, "digits": grid, "confusion": matrix.plot(labels=["not 5", "5"])[0], "sweep": sweep.plot()[0]}
options.out.mkdir(parents=True, exist_ok=True)
for name, figure in pictures.items():
    figure.savefig(options.out / f"{name}.png", dpi=150)
print(f"Saved {', '.join(f'{name}.png' for name in pictures)} in {options.out}")
