"""Simulates the false alarms of ranks, and the coverage of a mean over groups. Run it as a module."""

import sys
import warnings

import torch

from torchmetrics_lite import ByGroup, MeanMetric, Resampled, classification as c, table

from .timing import header, row

SIZES = {"4 subjects of 20 to 400": [400, 100, 50, 20], "57 subjects of 20": [20] * 57}


def _macro(right, subject):
    metric = Resampled(ByGroup(MeanMetric(), int(subject.max()) + 1, "macro"))
    metric.update(right, groups=subject, cluster=torch.arange(len(right)))
    return metric


def _subjects(sizes):
    return torch.repeat_interleave(torch.tensor(sizes))


def macro_accuracy_misses(sizes, accuracy):
    subject = _subjects(sizes)
    chances = accuracy + 0.04 * torch.linspace(-1, 1, len(sizes))
    interval = _macro(torch.rand(len(subject)) < chances[subject], subject).confidence_interval()
    return not interval.low <= accuracy <= interval.high


def auc_per_user_misses(users):
    """Each user's scores are normal, and a click shifts one by 1."""
    user, clicks = torch.arange(10 * users) // 10, torch.rand(10 * users) < 0.3
    metric = Resampled(ByGroup(c.BinaryAUROC(), users, "weighted"))
    metric.update(torch.randn(len(user)) + clicks, clicks, groups=user, cluster=user)
    interval = metric.confidence_interval()
    return not interval.low <= torch.special.ndtr(torch.tensor(0.5**0.5)) <= interval.high


def equal_models_are_parted(sizes, models=5):
    subject = _subjects(sizes)
    chances = (1 + 1.5 * torch.randn(len(subject))).sigmoid()
    summary = table({str(i): _macro(torch.rand(len(subject)) < chances, subject) for i in range(models)}, ranks=True)
    return any(entry.ranks != (1, models) for entry in summary.entries)


def main(runs):
    torch.manual_seed(0)
    warnings.simplefilter("ignore")
    settings = {"AUC per user misses, 50 users of 10 rows": (auc_per_user_misses, 50)}
    for name, sizes in SIZES.items():
        settings |= {f"A macro accuracy of {x} misses, {name}": (macro_accuracy_misses, sizes, x) for x in (0.7, 0.95)}
        settings[f"Any of five equal models is ranked apart, {name}"] = equal_models_are_parted, sizes
    header(f"Of {runs} runs, at a level of 95%", "Event", "Share")
    for name, (happens, *arguments) in settings.items():
        row(name, f"{sum(happens(*arguments) for _ in range(runs)) / runs:.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
