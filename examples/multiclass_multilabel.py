"""Two linear models on MNIST, each ending in a report: which digit is it, and which properties does it have?"""

import digits
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from torchmetrics_lite.classification import ClassificationReport

PROPERTIES = {"even": (0, 2, 4, 6, 8), "above four": (5, 6, 7, 8, 9), "prime": (2, 3, 5, 7)}

(x, y), (test_x, test_y) = digits.load(digits.parser(__doc__).parse_args())
has = torch.tensor([[digit in members for members in PROPERTIES.values()] for digit in range(10)], device=x.device)


def evaluate(model, metric, target):
    for pixels, truth in zip(test_x.split(1000), target.split(1000)):
        metric.update(model(pixels), truth)
    return metric.compute()


print("Which digit is it?\n")
model = digits.fit(x, y, 10, cross_entropy)
print(evaluate(model, ClassificationReport(task="multiclass", num_classes=10), test_y))

print("\nWhich properties does it have?\n")
model = digits.fit(x, has[y].float(), len(PROPERTIES), binary_cross_entropy_with_logits)
# A 1 has none of them. NaN leaves such empty sets out of the samples average, where they would count as 0.
metric = ClassificationReport(task="multilabel", class_names=list(PROPERTIES), zero_division=torch.nan)
print(evaluate(model, metric, has[test_y]))
