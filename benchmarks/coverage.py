"""How often 95% intervals miss, by seeded simulation: `make coverage`. See docs/intervals.md."""

import argparse
import multiprocessing
import sys
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import torch

from torchmetrics_lite import MeanMetric, Resampled, classification as c, regression as r

MOST_MISSES = 0.08
LEAST_SILENT, MOST_WIDTH = 0.9, 1.5  # in ordinary settings
POPULATION = 200_000  # rows, on which the true value is taken


class Rows(NamedTuple):
    preds: np.ndarray
    target: np.ndarray | None
    weight: np.ndarray | None = None
    cluster: np.ndarray | None = None


# Each of these draws a data set that is `times` its usual size.


def scores(random, times, *, auroc, positives, negatives, stray=0.0, weight_spread=0.0):
    """Normal logits. A share `stray` of the positives scores like the lowest negatives."""
    target = np.arange((positives + negatives) * times) < positives * times
    gap = NormalDist().inv_cdf(auroc) * 2**0.5
    logits = gap * random.normal(gap * (target - 0.5)) + np.log(positives / negatives)
    logits[target & (random.random(len(target)) < stray)] -= 3 * gap**2
    weight = random.lognormal(0, weight_spread, len(target)) if weight_spread else None
    order = random.permutation(len(target))
    return Rows(logits[order], target[order], weight)


def decisions(random, times, *, rows, prevalence, sensitivity, specificity, weight_spread=0.0):
    target = random.random(rows * times) < prevalence
    right = random.random(len(target)) < np.where(target, sensitivity, specificity)
    return Rows(target == right, target, random.lognormal(0, weight_spread, len(target)) if weight_spread else None)


def patients(random, times, *, count, images, auroc, prevalence=0.5, unequal=False):
    """A patient's images share the label, and 70% of the noise. Unequal numbers of images are geometric."""
    count *= times
    cluster = np.arange(count).repeat(random.geometric(1 / images, count) if unequal else images)
    target, gap = (random.random(count) < prevalence)[cluster], NormalDist().inv_cdf(auroc) * 2**0.5
    noise = 0.7**0.5 * random.normal(size=count)[cluster] + 0.3**0.5 * random.normal(size=len(cluster))
    return Rows(gap * (gap * (target - 0.5) + noise), target, None, cluster + random.integers(2**40))


def classes(random, times, *, rows, shares, gap):
    """Calibrated logits."""
    target = random.choice(len(shares), rows * times, p=shares)
    logits = random.normal(size=(len(target), len(shares))) + gap * np.eye(len(shares))[target]
    return Rows(gap * logits + np.log(shares), target)


def images(random, times, *, count, pixels=64):
    """Each image shows one of three classes, and has an error rate of its own."""
    target = random.integers(3, size=(count * times, 1)).repeat(pixels, 1)
    wrong = random.random(target.shape) < random.beta(0.5, 3, (len(target), 1))
    return Rows((target + wrong) % 3, target)


def labels(random, times, *, count, shares):
    """Clusters of four rows with the same labels."""
    target = (random.random((count * times, len(shares))) < shares).repeat(4, 0)
    noise = random.normal(size=(count * times, len(shares))).repeat(4, 0) + random.normal(size=target.shape)
    return Rows(3 * target - 2 + noise, target, None, np.arange(len(target)) // 4 + random.integers(2**40))


def right_answers(random, times, *, questions, accuracy):
    return Rows((random.random(questions * times) < accuracy).astype(float), None)


def grades(random, times, *, questions, shape):
    """From 0 to 10, by a beta distribution of this shape."""
    return Rows(10 * random.beta(*shape, questions * times), None)


def measurements(random, times, *, rows, correlation, freedom=None, visits=1):
    """Errors are normal, or Student's with these degrees of freedom. A patient's visits share 70% of everything."""
    patient = np.arange(rows * times) // visits

    def drawn(draw):
        if visits == 1:
            return draw(len(patient))
        return 0.7**0.5 * draw(patient[-1] + 1)[patient] + 0.3**0.5 * draw(len(patient))

    errors = drawn(random.standard_normal if freedom is None else partial(random.standard_t, freedom))
    preds = correlation * drawn(random.standard_normal)
    cluster = None if visits == 1 else patient + random.integers(2**40)
    return Rows(preds, preds + (1 - correlation**2) ** 0.5 * errors, None, cluster)


@dataclass(frozen=True)
class Setting:
    data: str
    draw: Callable
    make: Callable
    resampled: bool
    ordinary: bool
    listed: bool = False  # a bucket for each cluster

    @property
    def name(self):
        metric = type(self.make()).__name__
        metric += ", buckets=ids" * self.listed
        return f"Resampled({metric}), {self.data}" if self.resampled else f"{metric}, {self.data}"


def settings(data, draw, *, plain=(), resampled=(), both=(), listed=(), ordinary=False):
    found = [Setting(data, draw, make, False, ordinary) for make in (*both, *plain)]
    found += [Setting(data, draw, make, True, ordinary, listed=True) for make in listed]
    return found + [Setting(data, draw, make, True, ordinary) for make in (*both, *resampled)]


AUROC, AP = partial(c.BinaryAUROC, from_logits=True), partial(c.BinaryAveragePrecision, from_logits=True)
LOG_LOSS, ECE = partial(c.BinaryLogLoss, from_logits=True), partial(c.BinaryCalibrationError, from_logits=True)
SENSITIVITY = partial(c.BinarySensitivityAtSpecificity, 0.9, from_logits=True)
RECALL, F1, BALANCED, MCC = c.BinaryRecall, c.BinaryF1Score, c.BinaryBalancedAccuracy, c.BinaryMatthewsCorrCoef
EVEN, RARE = [0.2] * 5, [0.5, 0.3, 0.12, 0.04, 0.04]
MACRO_F1, MACRO_AUROC = partial(c.MulticlassF1Score, 5), partial(c.MulticlassAUROC, 5)
KAPPA, MAP = partial(c.MulticlassCohenKappa, 5, weights="quadratic"), partial(c.MultilabelAveragePrecision, 3)


def of_scores(auroc, positives, negatives, **metrics):
    draw = partial(scores, auroc=auroc, positives=positives, negatives=negatives)
    return settings(f"AUROC {auroc}, {positives} + {negatives} rows", draw, **metrics)


def of_decisions(sensitivity, specificity, prevalence, rows, weight_spread=0.0, **metrics):
    data = f"recalls {sensitivity} and {specificity}, {prevalence:.0%} of {rows} rows"
    rates = {"sensitivity": sensitivity, "specificity": specificity, "prevalence": prevalence}
    draw = partial(decisions, rows=rows, weight_spread=weight_spread, **rates)
    return settings(f"{data}, log weights of sd {weight_spread}" if weight_spread else data, draw, **metrics)


def of_patients(auroc, count, unequal=False, prevalence=0.5, **metrics):
    draw = partial(patients, count=count, images=6, auroc=auroc, unequal=unequal, prevalence=prevalence)
    data = f"AUROC {auroc}, {prevalence:.0%} of {count} {'unequal ' if unequal else ''}clusters"
    return settings(data, draw, **metrics)


def of_classes(gap, shares, rows, **metrics):
    draw = partial(classes, rows=rows, shares=shares, gap=gap)
    return settings(f"gap {gap}, rarest class {min(shares):.1%} of {rows} rows", draw, **metrics)


def of_labels(count, shares, **metrics):
    return settings(
        f"rarest label {min(shares):.1%} of {count} clusters", partial(labels, count=count, shares=shares), **metrics
    )


def of_answers(accuracy, questions, **metrics):
    draw = partial(right_answers, questions=questions, accuracy=accuracy)
    return settings(f"{accuracy:.0%} of {questions} answers right", draw, resampled=[MeanMetric], **metrics)


def of_grades(shape, questions, **metrics):
    draw, mean = partial(grades, questions=questions, shape=shape), partial(MeanMetric, limits=(0, 10))
    return settings(f"{questions} grades of beta{shape}", draw, resampled=[mean], **metrics)


def of_measurements(correlation, rows, freedom=None, visits=1, **metrics):
    draw = partial(measurements, rows=rows, correlation=correlation, freedom=freedom, visits=visits)
    data = f"correlation {correlation}, {rows} rows" + (f", t({freedom}) errors" if freedom else "")
    five = [r.MeanSquaredError, r.MeanAbsoluteError, r.R2Score, r.PearsonCorrCoef, r.SpearmanCorrCoef]
    return settings(data if visits == 1 else f"{data} in clusters of {visits}", draw, resampled=five, **metrics)


GRID = {
    "Ordinary": [
        *of_scores(0.85, 60, 200, both=[AUROC, AP], resampled=[LOG_LOSS, SENSITIVITY], ordinary=True),
        *of_scores(0.95, 30, 300, both=[AUROC], plain=[AP], resampled=[LOG_LOSS], ordinary=True),
        *of_scores(0.7, 30, 30, both=[AUROC], plain=[AP], ordinary=True),
        *of_decisions(0.95, 0.95, 0.1, 320, both=[RECALL, BALANCED], plain=[F1, MCC], ordinary=True),
        *of_decisions(0.95, 0.95, 0.5, 64, both=[F1], plain=[BALANCED, MCC], ordinary=True),
        *of_decisions(0.55, 0.5, 0.5, 100, both=[MCC], ordinary=True),
        *of_classes(2, EVEN, 200, both=[MACRO_F1, KAPPA], resampled=[MACRO_AUROC], ordinary=True),
        *of_patients(0.85, 120, resampled=[AUROC, F1], listed=[AUROC], ordinary=True),
        *of_patients(0.95, 64, resampled=[AUROC], ordinary=True),
        *settings(
            "100 images", partial(images, count=100), resampled=[partial(c.MulticlassJaccardIndex, 3)], ordinary=True
        ),
        *of_labels(150, [0.5, 0.3, 0.2], resampled=[MAP], ordinary=True),
    ],
    "Few positives": [
        *of_scores(0.97, 15, 300, both=[AUROC], plain=[AP], resampled=[SENSITIVITY, LOG_LOSS]),
        *of_scores(0.75, 12, 500, plain=[AUROC, AP]),
        *of_decisions(0.9, 0.98, 0.04, 500, both=[BALANCED], plain=[F1, MCC]),
        *of_decisions(0.85, 0.7, 0.02, 1000, both=[BALANCED]),
        *of_scores(0.85, 4, 100, both=[AUROC, AP]),
        *of_decisions(0.8, 0.9, 0.05, 100, both=[RECALL, F1, BALANCED], plain=[MCC]),
        *of_decisions(0.1, 0.99, 0.04, 500, both=[F1], plain=[MCC]),
    ],
    "Near 1": [
        *of_scores(0.99, 30, 300, both=[AUROC], plain=[AP]),
        *settings(
            "5% of 60 positives astray",
            partial(scores, auroc=0.99, positives=60, negatives=200, stray=0.05),
            both=[AUROC],
            plain=[AP],
        ),
        *of_decisions(0.997, 0.997, 0.5, 100, both=[RECALL, F1]),
        *of_decisions(0.97, 0.97, 0.5, 100, both=[F1], plain=[MCC]),
        *of_classes(3.8, EVEN, 300, both=[MACRO_F1], plain=[KAPPA], resampled=[MACRO_AUROC]),
        *of_classes(4.4, EVEN, 500, both=[MACRO_F1], plain=[partial(c.MulticlassMatthewsCorrCoef, 5)]),
    ],
    "Rare classes": [
        *of_classes(
            2.5,
            RARE,
            400,
            both=[MACRO_F1],
            plain=[partial(c.MulticlassPrecision, 5)],
            resampled=[partial(c.MulticlassAveragePrecision, 5)],
        ),
        *of_classes(2.5, [0.5, 0.3, 0.1, 0.097, 0.003], 300, both=[MACRO_F1]),
        *of_classes(3, [1 / 40] * 40, 240, both=[partial(c.MulticlassF1Score, 40)]),
        *of_labels(100, [0.5, 0.2, 0.008], resampled=[MAP]),
    ],
    "Few clusters": [
        *of_patients(0.85, 30, resampled=[AUROC, BALANCED]),
        *of_patients(0.85, 12, resampled=[AUROC]),
        *of_patients(0.98, 40, resampled=[AUROC, BALANCED], listed=[AUROC, BALANCED]),
        *of_patients(0.85, 6, resampled=[AUROC], listed=[F1]),
        *of_patients(0.95, 150, prevalence=0.1, resampled=[AUROC, BALANCED]),
    ],
    "Unequal clusters": [
        *of_patients(0.85, 100, unequal=True, resampled=[AUROC, F1, LOG_LOSS]),
        *of_patients(0.95, 50, unequal=True, resampled=[AUROC, F1], listed=[F1]),
    ],
    "Calibration error": [
        *of_scores(0.85, 60, 200, resampled=[ECE]),
        *settings(
            "30% of 200 positives astray",
            partial(scores, auroc=0.85, positives=200, negatives=400, stray=0.3),
            resampled=[ECE],
        ),
    ],
    "Scores of examples": [
        *of_answers(0.7, 200, ordinary=True),
        *of_answers(0.96, 50),
        *of_answers(0.03, 100),
        *of_grades((2, 2), 100, ordinary=True),
        *of_grades((5, 0.3), 40),
    ],
    "Regression": [
        *of_measurements(0.8, 300, ordinary=True),
        *of_measurements(0.2, 100, ordinary=True),
        *of_measurements(0.98, 40),
        *of_measurements(0.8, 300, freedom=5),
        *of_measurements(0.8, 180, visits=6),
    ],
    "Weights": [
        *of_decisions(0.9, 0.9, 0.3, 200, 1.0, resampled=[RECALL, F1]),
        *of_decisions(0.9, 0.9, 0.3, 1000, 2.0, resampled=[F1]),
        *settings(
            "AUROC 0.95, log weights of sd 1",
            partial(scores, auroc=0.95, positives=60, negatives=200, weight_spread=1.0),
            resampled=[AUROC],
        ),
    ],
}


class Outcome(NamedTuple):
    truth: float
    silent: float  # the share of data sets whose interval came without a warning
    misses: float  # the share whose interval missed, with a warning or without
    width: float  # of the intervals, over 3.92 standard deviations of the estimate

    def breaks_the_rule(self, ordinary, runs):
        """By more than two standard errors of the simulation, for the misses and the width."""
        most_misses = MOST_MISSES + 2 * (MOST_MISSES * (1 - MOST_MISSES) / runs) ** 0.5
        is_useful = self.silent >= LEAST_SILENT and self.width <= MOST_WIDTH * (1 + 2 / (2 * runs) ** 0.5)
        return self.misses > most_misses or (ordinary and not is_useful)


def value_of(metric):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = metric.compute()
    return float(result[0] if isinstance(result, tuple) else result)


def fed(metric, rows):
    keywords = {} if rows.weight is None else {"sample_weight": rows.weight}
    if rows.cluster is not None and isinstance(metric, Resampled):
        keywords["cluster"] = rows.cluster
    metric.reset()
    metric.update(*(column for column in rows[:2] if column is not None), **keywords)
    return metric


def interval_of(metric, **method):
    """None if it is refused or NaN, and whether it came without a warning."""
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        try:
            interval = metric.confidence_interval(**method)
        except ValueError:
            return None, False
    return None if np.isnan(interval.low + interval.high) else interval, not told


def simulate(setting, runs, **method):
    random, plain = np.random.default_rng(zlib.crc32(setting.data.encode())), setting.make()
    times = POPULATION // len(setting.draw(random, 1).preds)
    truth = value_of(fed(plain, setting.draw(random, times if setting.draw.func is not images else times // 20)))
    metric = Resampled(setting.make()) if setting.resampled and not setting.listed else plain
    values, intervals, silent = [], [], 0
    for _ in range(runs):
        rows = setting.draw(random, 1)
        metric = Resampled(setting.make(), buckets=rows.cluster) if setting.listed else metric
        interval, is_silent = interval_of(fed(metric, rows), **method)
        values.append(value_of(metric) if interval is None else interval.value)
        intervals += [] if interval is None else [interval]
        silent += is_silent
    misses = sum(not interval.low <= truth <= interval.high for interval in intervals)
    width = np.mean([interval.high - interval.low for interval in intervals] or np.nan) / (3.92 * np.nanstd(values))
    return Outcome(truth, silent / runs, misses / runs, width)


def summary(corner, found):
    """A row of the table in the docs."""
    misses, widths = [each.misses for each in found], [each.width for each in found if np.isfinite(each.width)]
    silent, width = (
        np.mean([each.silent for each in found]),
        f"{np.median(widths):.2f}, {max(widths):.2f}" if widths else "",
    )
    return f"| {corner} | {len(found)} | {silent:.0%} | {np.mean(misses):.1%}, {max(misses):.0%} | {width} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="data sets for each setting")
    parser.add_argument("--only", default="", help="text that a setting's name must hold")
    parser.add_argument("--bootstrap", type=int, metavar="RESAMPLES", help="that method, which the rule does not bind")
    arguments, broken, table = parser.parse_args(), False, {}
    chosen = [(corner, each) for corner, members in GRID.items() for each in members if arguments.only in each.name]
    method = {"method": "bootstrap", "resamples": arguments.bootstrap} if arguments.bootstrap else {}
    chosen = [(corner, each) for corner, each in chosen if each.resampled or not method]
    print(f"{'':88} truth  silent         misses  width")
    with multiprocessing.get_context("spawn").Pool(initializer=torch.set_num_threads, initargs=(1,)) as pool:
        outcomes = pool.imap(partial(simulate, runs=arguments.runs, **method), [setting for _, setting in chosen])
        for (corner, setting), found in zip(chosen, outcomes):
            breaks = found.breaks_the_rule(setting.ordinary, arguments.runs)
            figures = f"{found.truth:6.3f} {found.silent:7.0%} {found.misses:14.1%} {found.width:6.2f}"
            print(f"{setting.name:88}{figures}{'  breaks the rule' if breaks else ''}", flush=True)
            table.setdefault(f"{corner}, {'resampled' if setting.resampled else 'plain'}", []).append(found)
            broken |= breaks
    print("", *(summary(corner, found) for corner, found in table.items()), sep="\n")
    return int(broken and not method)


if __name__ == "__main__":
    sys.exit(main())
