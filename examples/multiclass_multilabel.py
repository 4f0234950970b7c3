"""Two linear models on MNIST, each ending in a report: which digit is it, and which properties does it have?"""

import digits
import torch

from torchmetrics_lite.classification import ClassificationReport

BATCH_SIZE = 1000
PROPERTIES = {"even": (0, 2, 4, 6, 8), "above four": (5, 6, 7, 8, 9), "prime": (2, 3, 5, 7)}


def properties_of(image_digits):
    """A multilabel target of shape (images, properties), which is True where the digit has the property."""
    columns = []
    for members in PROPERTIES.values():
        columns.append(torch.isin(image_digits, torch.tensor(members, device=image_digits.device)))
    return torch.stack(columns, dim=1)


@torch.no_grad()
def evaluate(model, metric, images, target):
    for batch_images, batch_target in zip(images.split(BATCH_SIZE), target.split(BATCH_SIZE)):
        metric.update(model(batch_images), batch_target)
    return metric.compute()


def main():
    options = digits.parser(__doc__).parse_args()
    (train_images, train_digits), (test_images, test_digits) = digits.load(options)

    print("Which digit is it?\n")
    model = digits.fit(train_images, train_digits, outputs=10, loss_function=torch.nn.CrossEntropyLoss())
    report = ClassificationReport(task="multiclass", num_classes=10)
    print(evaluate(model, report, test_images, test_digits))

    print("\nWhich properties does it have?\n")
    train_target = properties_of(train_digits).float()
    model = digits.fit(train_images, train_target, outputs=len(PROPERTIES), loss_function=torch.nn.BCEWithLogitsLoss())
    # A 1 has none of them. NaN leaves such empty sets out of the samples average, where they would count as 0.
    report = ClassificationReport(task="multilabel", class_names=list(PROPERTIES), zero_division=torch.nan)
    print(evaluate(model, report, test_images, properties_of(test_digits)))


if __name__ == "__main__":
    main()
