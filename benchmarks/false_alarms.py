"""How often `compare` finds a difference, by seeded simulation: `make coverage`. docs/intervals.md has the figures.

Each label of a multilabel metric is a data set of its own, so one call tests them all.
"""

import argparse
import sys
import warnings
import zlib
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist

import numpy as np

from torchmetrics_lite import Resampled, classification as c, compare, table

MOST_FALSE_ALARMS = 0.08
SKILL = 2.0  # how far apart the classes' scores are, in standard deviations: an AUROC of 0.92
METRICS = {
    "accuracy": partial(c.MultilabelAccuracy, average=None, from_logits=True),
    "AUROC": partial(c.MultilabelAUROC, average=None, from_logits=True),
    "F1": partial(c.MultilabelF1Score, average=None, from_logits=True),
}


@dataclass(frozen=True)
class Setting:
    rows: int = 500
    prevalence: float = 0.3
    cluster_size: int = 1
    runs: tuple[int, int] = (1, 1)
    seed_spread: float = 0.0  # the standard deviation of a run's skill
    recipe_noise: float = 0.0  # the share of the noise that the runs of one recipe have in common, and the others lack
    advantage: float = 0.0  # of a's skill over b's
    metrics: tuple[str, ...] = ("accuracy",)


BOTH = ("accuracy", "AUROC")
GRID = {
    "Two equal checkpoints": Setting(metrics=BOTH),
    "The same, 15 positives": Setting(rows=300, prevalence=0.05, metrics=("AUROC", "F1")),
    "The same, 30 clusters of 6 rows": Setting(rows=180, cluster_size=6, metrics=BOTH),
    "One checkpoint is better": Setting(advantage=0.25, metrics=BOTH),
    "5 runs against 5 of one recipe": Setting(rows=2000, runs=(5, 5), seed_spread=0.15),
    "The same, runs of equal skill": Setting(runs=(5, 5)),
    "3 runs against 8 of an equal recipe": Setting(runs=(3, 8), seed_spread=0.15, recipe_noise=0.15),
    "2 runs against 2 of an equal recipe": Setting(runs=(2, 2), seed_spread=0.15, recipe_noise=0.15),
    "5 runs against 5, one recipe is better": Setting(rows=2000, runs=(5, 5), seed_spread=0.15, advantage=0.25),
}


def draw(setting, data_sets):
    """The targets, and each side's runs of logits, as (rows, data sets). All models share 60% of their noise."""
    random = np.random.default_rng(zlib.crc32(repr(setting).encode()))
    clusters, size = setting.rows // setting.cluster_size, setting.cluster_size

    def noise():
        """The rows of a cluster share 70% of it."""
        of_cluster = random.standard_normal((clusters, data_sets), np.float32)
        if size == 1:
            return of_cluster
        of_row = random.standard_normal((setting.rows, data_sets), np.float32)
        return 0.7**0.5 * of_cluster.repeat(size, 0) + 0.3**0.5 * of_row

    target = (random.random((clusters, data_sets)) < setting.prevalence).repeat(size, 0)
    of_all, sides = 0.6**0.5 * noise(), []
    for runs, skill in zip(setting.runs, (SKILL + setting.advantage, SKILL)):
        shared = of_all + setting.recipe_noise**0.5 * noise()
        skills = random.normal(skill, setting.seed_spread, (runs, data_sets))
        sides.append([own * (target - 0.5) + shared + (0.4 - setting.recipe_noise) ** 0.5 * noise() for own in skills])
    return target, *sides


def resampled(name, setting, runs, target):
    cluster = np.arange(setting.rows) // setting.cluster_size if setting.cluster_size > 1 else None
    metrics = [Resampled(METRICS[name](target.shape[1])) for _ in runs]
    for metric, logits in zip(metrics, runs):
        metric.update(logits, target, cluster=cluster)
    return metrics if len(metrics) > 1 else metrics[0]


def share_significant(differences):
    return float(np.mean([difference.p_value < 0.05 for difference in differences]))


def simulate(setting, data_sets):
    """The share of data sets with p < 0.05, by test and metric, whether or not there was a warning.

    McNemar and DeLong get the first run of each side. For runs it adds how often the interval of `table` misses.
    """
    target, runs_a, runs_b = draw(setting, data_sets)
    found, classic, metric = {}, [], c.BinaryComparison(from_logits=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for columns in zip(runs_a[0].T, runs_b[0].T, target.T):
            metric.reset()
            metric.update(*columns)
            classic.append(metric.compute())
        for name in setting.metrics:
            a, b = (resampled(name, setting, runs, target) for runs in (runs_a, runs_b))
            found[f"compare, {name}"] = share_significant(compare(a, b).values())
            if name == "accuracy":
                found["McNemar"] = share_significant(result.accuracy for result in classic)
            if name == "AUROC":
                found["DeLong"] = share_significant(result.auroc for result in classic)
            if name == "accuracy" and len(runs_b) > 1:
                truth = NormalDist(0, (4 + setting.seed_spread**2) ** 0.5).cdf(SKILL)
                found["table misses"] = float(np.mean([not x.low <= truth <= x.high for x in table({"b": b}).entries]))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=1000, help="for each setting")
    data_sets, broken = parser.parse_args().data_sets, False
    for name, setting in GRID.items():
        found = simulate(setting, data_sets)
        print(f"{name:42}" + "; ".join(f"{test} {share:.1%}" for test, share in found.items()), flush=True)
        errors = [share for test, share in found.items() if test.startswith("compare") and not setting.advantage]
        broken |= max([*errors, found.get("table misses", 0)]) > MOST_FALSE_ALARMS
    return int(broken)


if __name__ == "__main__":
    sys.exit(main())
