"""Is it a 5? Trains two logistic models on MNIST, and asks how good they are."""

import math
from pathlib import Path

import digits
import matplotlib.pyplot as plt
import numpy as np
import torch
from tqdm import trange

from torchmetrics_lite import MetricCollection, backend_for
from torchmetrics_lite.classification import (
    BinaryAccuracy,
    BinaryAUROC,
    BinaryComparison,
    BinaryConfusionMatrix,
    BinaryF1Score,
    BinaryLogLoss,
    BinaryPrecision,
    BinaryRecall,
    BinaryROC,
    BinaryThresholdSweep,
    BinaryWorstMistakes,
)

PIXELS = 28 * 28
BATCH_SIZE = 1000
WANTED_RECALL = 0.9
IMAGES_SHOWN = 16


def make_model(random):
    """One logit for each image. The first weights come from NumPy, so that they are the same on every device."""
    model = torch.nn.Linear(PIXELS, 1)
    start = torch.tensor(random.normal(0, math.sqrt(2 / (PIXELS + 2)), size=1 + PIXELS))
    with torch.no_grad():
        model.bias.copy_(start[:1])
        model.weight.copy_(start[1:])
    return model


def train(model, images, target, epochs):
    """Gradient descent, with one step on all the images in each epoch."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.6)
    loss_function = torch.nn.BCEWithLogitsLoss()
    accuracy = BinaryAccuracy(from_logits=True)
    progress = trange(epochs, desc=f"{epochs} epochs")
    for _ in progress:
        logits = model(images).squeeze(1)
        loss = loss_function(logits, target.float())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        # Calling a metric returns its value on this batch alone.
        progress.set_postfix(accuracy=f"{accuracy(logits, target):.4f}", refresh=False)


@torch.no_grad()
def predict(model, images):
    """The logit of each image. Above 0, the model says that it is a 5."""
    return model(images).squeeze(1)


def feed(metric, logits, target):
    """Updates a metric batch by batch, as a validation loop does, and returns it."""
    for batch_logits, batch_target in zip(logits.split(BATCH_SIZE), target.split(BATCH_SIZE)):
        metric.update(batch_logits, batch_target)
    return metric


def compare_with_guessing(models, train_images, train_target, test_images, test_target):
    """Nine images in ten are not a 5, so a high accuracy means little until it stands beside that of "always no"."""
    print("\nBetter than guessing?")
    print(f"{'':12}training loss  training accuracy  test accuracy")
    for name, model in models.items():
        train_logits = predict(model, train_images)
        test_logits = predict(model, test_images)
        loss = feed(BinaryLogLoss(from_logits=True), train_logits, train_target)
        train_accuracy = feed(BinaryAccuracy(from_logits=True), train_logits, train_target)
        test_accuracy = feed(BinaryAccuracy(from_logits=True), test_logits, test_target)
        print(f"{name:12}{loss.compute():13.4f}{train_accuracy.compute():19.4f}{test_accuracy.compute():15.4f}")
    # A baseline depends only on the targets that the metric has seen, so either model's will do.
    print(f"always no: test accuracy {test_accuracy.baseline('majority'):.4f}")


def measure(logits, target):
    """Prints the usual metrics, each with its uncertainty, and returns a picture of the confusion matrix."""
    print("\nHow good is the 300-epoch model on the test images, with 95% intervals?")
    matrix = feed(BinaryConfusionMatrix(from_logits=True), logits, target)
    print(f"[[TN, FP], [FN, TP]] = {matrix.compute().tolist()}")

    metrics = MetricCollection(
        [
            BinaryAccuracy(from_logits=True),
            BinaryPrecision(from_logits=True),
            BinaryRecall(from_logits=True),
            BinaryF1Score(from_logits=True),
            BinaryAUROC(from_logits=True),
        ]
    )
    feed(metrics, logits, target)
    for name, metric in metrics.items():
        print(f"{name:17}{metric.confidence_interval()}")

    figure, _ = matrix.plot(labels=["not 5", "5"], label=f"All {len(target):,} test images")
    return figure


def compare_models(logits, rival_logits, target):
    """Tests whether the difference could be chance, and returns a picture of both ROC curves."""
    print("\nDo 300 epochs (a) beat 10 (b) on the test images?")
    comparison = BinaryComparison(from_logits=True)
    comparison.update(logits, rival_logits, target)
    print(comparison.compute())

    figure, ax = feed(BinaryROC(from_logits=True), rival_logits, target).plot(label="10 epochs")
    feed(BinaryROC(from_logits=True), logits, target).plot(ax=ax, label="300 epochs")
    ax.set_title(f"All {len(target):,} test images")
    return figure


def tabulate_thresholds(logits, target):
    print(f"\nWhat does the threshold change? On all {len(target):,} test images:")
    sweep = BinaryThresholdSweep(thresholds=np.linspace(0.1, 0.9, 20), from_logits=True)
    print(feed(sweep, logits, target).compute())


def choose_threshold(logits, target):
    """Chooses a threshold on one half of the images, checks it on the other, and returns a picture of the choice.

    A model looks too good on the images that it was trained on, and a threshold on those that it was chosen on.
    """
    print(f"\nWhich threshold finds {WANTED_RECALL:.0%} of the 5s?")
    # Shuffled, as MNIST's test images are not in a random order.
    shuffled = torch.randperm(len(target), generator=torch.Generator().manual_seed(0))
    choosing, checking = shuffled.chunk(2)

    sweep = feed(BinaryThresholdSweep(from_logits=True), logits[choosing], target[choosing])
    # `confidence` leaves a margin. A threshold that only just reaches the recall here misses it half the time later.
    point = sweep.compute().best("precision", min_recall=WANTED_RECALL, confidence=0.95)
    threshold = float(point.threshold)
    print(f"Chosen on {len(choosing):,} of the test images: threshold {threshold:.4f}")
    print(f"recall    {point.recall:.4f}")
    print(f"precision {point.precision:.4f}")

    recall = feed(BinaryRecall(threshold=threshold, from_logits=True), logits[checking], target[checking])
    precision = feed(BinaryPrecision(threshold=threshold, from_logits=True), logits[checking], target[checking])
    print(f"Checked on the other {len(checking):,}, with 95% intervals:")
    print(f"recall    {recall.confidence_interval()}")
    print(f"precision {precision.confidence_interval()}")

    figure, ax = sweep.plot()
    ax.axvline(threshold, color="gray", linestyle="--", label=f"chosen: {threshold:.4f}")
    ax.legend(loc="lower center")
    ax.set_title(f"The {len(choosing):,} test images that chose the threshold")
    return figure


def find_worst_mistakes(logits, target):
    """The positions of the images on which the model is most confidently wrong."""
    print("\nWhich test images does it get most wrong?")
    # An image's id is its position. If your loader shuffles, pass `ids=` to `update`.
    mistakes = feed(BinaryWorstMistakes(k=IMAGES_SHOWN, from_logits=True), logits, target).compute()
    print(mistakes)
    return mistakes.ids.tolist()


def draw_images(positions, images, image_digits, logits, title):
    """A grid of images, each with its true digit and the model's probability that it is a 5."""
    figure, axes = plt.subplots(2, IMAGES_SHOWN // 2, figsize=(10, 3.9), layout="constrained")
    figure.suptitle(f"{title} (wrong answers in red)")
    for ax in axes.flat:
        ax.set_axis_off()
    for ax, position in zip(axes.flat, positions):
        digit = int(image_digits[position])
        probability = float(logits[position].sigmoid())
        is_right = (probability > 0.5) == (digit == 5)
        caption = f"#{position}: digit {digit}\nP(5) = {probability:.4f}"
        ax.imshow(images[position].view(28, 28).cpu(), cmap="gray_r")
        ax.set_title(caption, color="black" if is_right else "red", fontsize="medium")
    return figure


def save(pictures, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in pictures.items():
        figure.savefig(folder / name, dpi=150)
    print(f"\nSaved {', '.join(pictures)} in {folder}")


def main():
    parser = digits.parser(__doc__)
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="where the pictures go")
    options = parser.parse_args()

    (train_images, train_digits), (test_images, test_digits) = digits.load(options)
    train_target = train_digits == 5
    test_target = test_digits == 5
    print(f"{len(train_images):,} training and {len(test_images):,} test images on {options.device}")
    print(f"The metrics count with the {backend_for(test_images)} backend")

    random = np.random.RandomState(42)
    models = {}
    for epochs in (10, 300):
        model = make_model(random).to(options.device)
        train(model, train_images, train_target, epochs)
        models[f"{epochs} epochs"] = model
    logits = predict(models["300 epochs"], test_images)
    rival_logits = predict(models["10 epochs"], test_images)

    pictures = {}
    compare_with_guessing(models, train_images, train_target, test_images, test_target)
    pictures["confusion.png"] = measure(logits, test_target)
    pictures["roc.png"] = compare_models(logits, rival_logits, test_target)
    tabulate_thresholds(logits, test_target)
    pictures["sweep.png"] = choose_threshold(logits, test_target)
    worst = find_worst_mistakes(logits, test_target)
    pictures["mistakes.png"] = draw_images(
        worst, test_images, test_digits, logits, "The worst mistakes on the test images"
    )
    pictures["digits.png"] = draw_images(range(IMAGES_SHOWN), test_images, test_digits, logits, "The first test images")
    save(pictures, options.out)


if __name__ == "__main__":
    main()
