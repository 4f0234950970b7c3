"""Does a hidden layer help? Trains two models on MNIST with a few seeds each, and prints a paper's results table."""

from pathlib import Path

import digits
import torch
from torch import nn

from torchmetrics_lite import MetricCollection, Resampled, classification as metrics, table

SEEDS = range(5)

flags = digits.parser(__doc__)
flags.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="where the LaTeX and the picture go")
options = flags.parse_args()
(train_x, train_y), (test_x, test_y) = digits.load(options)


def linear():
    return nn.Linear(784, 10)


def hidden_layer():
    return nn.Sequential(nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))


def train(make_model, seed):
    torch.manual_seed(seed)
    model = make_model().to(options.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    for _ in range(300):
        batch = torch.randint(len(train_x), (128,))
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(train_x[batch]), train_y[batch]).backward()
        optimizer.step()
    return model.eval()


@torch.no_grad()
def evaluate(model):
    """Each run gets a metric of its own, and sees the test rows in the same order."""
    scores = {
        "accuracy": metrics.MulticlassAccuracy(10, average="micro"),
        "log loss": metrics.MulticlassLogLoss(10),
        "macro F1": metrics.MulticlassF1Score(10, average="macro"),
    }
    metric = Resampled(MetricCollection(scores)).to(options.device)
    for x, y in zip(test_x.split(1000), test_y.split(1000)):
        metric.update(model(x), y)  # If images shared a writer or a patient: cluster=their_ids
    return metric


runs = {
    "hidden layer": [evaluate(train(hidden_layer, seed)) for seed in SEEDS],
    "linear": [evaluate(train(linear, seed)) for seed in SEEDS],
}
summary = table(runs, against="linear")

options.out.mkdir(parents=True, exist_ok=True)
(options.out / "results.tex").write_text(summary.to_latex() + "\n", encoding="utf-8")
figure, _ = summary.plot()
figure.savefig(options.out / "results.png", dpi=150)
print(f"Saved results.tex and results.png in {options.out}\n")
print(summary)
