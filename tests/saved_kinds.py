"""One metric of each kind that a user may have saved. `python -m tests.saved_kinds FILE` freezes them in mid-stream.

A file in data/ is written once, by the release whose format it holds. Names here must keep their meaning.
"""

import io
import lzma
import pickle
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

import torchmetrics_lite as lite
from torchmetrics_lite import ByGroup, MetricCollection, Resampled, classification as c, wrappers as w

from . import custom
from .helpers import fed
from .registry import ROWS, STATISTICS, Case

BINARY, MULTICLASS = Case("BinaryRecall", {}), Case("MulticlassRecall", {})
SITES = ["north", "south", "east"]


class Kind(NamedTuple):
    make: Callable
    inputs: Callable = BINARY.inputs  # of a seed
    keywords: tuple = ()

    def feed(self, metric, seed):
        rows = torch.arange(ROWS)
        offered = {"groups": rows % 3, "cluster": rows // 2 + 100 * seed, "sample_weight": rows / ROWS}
        offered |= {"ids": [f"{seed}/{row}.png" for row in range(ROWS)], "factors": {"site": rows % 3, "old": rows % 2}}
        torch.manual_seed(seed)
        metric.update(
            *self.inputs(seed=seed), **{name.replace("factors", "groups"): offered[name] for name in self.keywords}
        )
        return metric


def values(seed):
    return BINARY.inputs(seed=seed)[:1]


def two_outputs(seed):
    return [torch.stack([x, x.flip(0)], 1) for x in BINARY.inputs(seed=seed)]


def two_tasks(seed):
    return [{"spam": x, "topic": y} for x, y in zip(BINARY.inputs(seed=seed), MULTICLASS.inputs(seed=seed))]


def mixed():
    members = [c.BinaryF1Score(), c.BinaryRecall(), c.BinaryAUROC(), custom.Errors(), custom.FlippedF1()]
    return MetricCollection(members, prefix="val/")


def named_classes():
    return lite.ClasswiseWrapper(c.MulticlassRecall(4, average=None), list("abcd"))


def started_tracker():
    tracker = w.MetricTracker(c.BinaryRecall())
    tracker.increment()
    return tracker


def _of_statistics():
    for case in STATISTICS:
        yield repr(case), Kind(case.make, case.inputs)
        if case.weighs:
            yield f"{case!r}, weighted", Kind(case.make, case.inputs, ("sample_weight",))
        if len(case.inputs()) == 2 and not case.samplewise and "Mistakes" not in case.name and "auto" not in repr(case):
            was_weighted = case.weighs and "Calibration" not in case.name  # in every release that saved it
            keywords = ("groups", "sample_weight") if was_weighted else ("groups",)
            yield f"ByGroup({case!r})", Kind(lambda case=case: ByGroup(case.make(), SITES), case.inputs, keywords)
            yield f"Resampled({case!r})", Kind(lambda case=case: Resampled(case.make(), 4), case.inputs, ("cluster",))


AGGREGATORS = [lite.SumMetric, lite.MeanMetric, lite.MinMetric, lite.MaxMetric, lite.CatMetric]
REGRESSION = [lite.MeanSquaredError, lite.MeanAbsoluteError, lite.R2Score, lite.PearsonCorrCoef, lite.SpearmanCorrCoef]


def tokens(seed):
    scores, target = MULTICLASS.inputs(seed=seed)
    return torch.stack([scores, scores.flip(0)], 1), torch.stack([target, target], 1)


def of_tokens():
    return MetricCollection([lite.Perplexity(), lite.TokenAccuracy(2), lite.TokenEntropy(), lite.BitsPerByte(range(4))])


def regression():
    return MetricCollection([kind() for kind in REGRESSION])


KINDS = {
    **dict(_of_statistics()),
    **{kind.__name__: Kind(kind, values) for kind in (*AGGREGATORS, lite.RunningMean, lite.RunningSum)},
    **{kind.__name__: Kind(kind) for kind in REGRESSION},
    "R2Score of two outputs": Kind(lite.R2Score, two_outputs),
    "Resampled(ByGroup(regression))": Kind(lambda: Resampled(ByGroup(regression(), 3), 4), keywords=("groups",)),
    "Resampled(MeanMetric)": Kind(lambda: Resampled(lite.MeanMetric(limits=(0, 1)), 4), values, ("sample_weight",)),
    "tokens": Kind(of_tokens, tokens),
    "Resampled(ByGroup(tokens))": Kind(lambda: Resampled(ByGroup(of_tokens(), 3), 4), tokens, ("groups",)),
    "collection": Kind(mixed),
    "ByGroup(collection)": Kind(lambda: ByGroup(mixed(), 3), keywords=("groups",)),
    "ByGroup(MeanMetric)": Kind(lambda: ByGroup(lite.MeanMetric(), [2, 0, 1]), values, ("groups",)),
    "Resampled by position": Kind(lambda: Resampled(mixed(), 5, seed=3)),
    "Resampled(ByGroup)": Kind(lambda: Resampled(ByGroup(mixed(), SITES), 3), keywords=("groups", "cluster")),
    "Resampled(ClasswiseWrapper)": Kind(lambda: Resampled(named_classes(), 4), MULTICLASS.inputs),
    "listed clusters, crossed groups": Kind(
        lambda: Resampled(ByGroup(c.BinaryRecall(), {"site": SITES, "old": [0, 1]}), [*range(30), *range(100, 130)]),
        keywords=("factors", "cluster"),
    ),
    "text ids": Kind(lambda: c.BinaryWorstMistakes(3, class_names=["no", "yes"]), keywords=("ids",)),
    "ClasswiseWrapper": Kind(named_classes, MULTICLASS.inputs),
    "MinMaxMetric": Kind(lambda: w.MinMaxMetric(c.BinaryRecall())),
    "Running": Kind(lambda: w.Running(c.BinaryAUROC(), 3)),
    "BootStrapper": Kind(lambda: w.BootStrapper(c.BinaryRecall(), 3)),
    "MultioutputWrapper": Kind(lambda: w.MultioutputWrapper(c.BinaryRecall(), 2), two_outputs),
    "MultitaskWrapper": Kind(lambda: w.MultitaskWrapper({"spam": mixed(), "topic": c.MulticlassRecall(4)}), two_tasks),
    "MetricInputTransformer": Kind(lambda: w.MetricInputTransformer(c.BinaryRecall())),
    "LambdaInputTransformer": Kind(lambda: w.LambdaInputTransformer(c.BinaryRecall(), torch.nn.Hardtanh(0, 0.7))),
    "BinaryTargetTransformer": Kind(lambda: w.BinaryTargetTransformer(c.BinaryRecall(), 0.5)),
    "MetricTracker": Kind(started_tracker),
}


def results():
    """One of each result that is not a tensor."""
    scores, target = BINARY.inputs()
    other = BINARY.inputs(seed=1)[0]
    a, b = Resampled(mixed(), 8), Resampled(mixed(), 8)
    a.update(scores, target)
    b.update(other, target)
    sweep, table = c.BinaryThresholdSweep()(scores, target), lite.table({"a": a, "b": b}, against="b")
    return [
        *(sweep, sweep.best("f1"), c.MultilabelThresholdSweep(2)(*two_outputs(0)), table, table.entries[0]),
        *(lite.compare(a, b), lite.compare(a, b)["val/BinaryRecall"], a.confidence_interval()["val/BinaryRecall"]),
        c.BinaryComparison()(scores, other, target),
        c.BinaryWorstMistakes(3)(scores, target),
        fed(c.BinaryCalibrationError(), scores, target).bins(),
        c.ClassificationReport("binary")(scores, target),
        ByGroup(c.BinaryRecall(), SITES)(scores, target, groups=torch.arange(ROWS) % 3),
    ]


def freeze(path):
    frozen = {}
    for name, kind in KINDS.items():
        metric = kind.feed(kind.make(), seed=0)
        metric.persistent(True)
        torch.save(metric.state_dict(), state := io.BytesIO())
        frozen[name] = {"pickle": pickle.dumps(metric), "state": state.getvalue()}
    shown = [(pickle.dumps(result), str(result)) for result in results()]
    Path(path).write_bytes(lzma.compress(pickle.dumps({"metrics": frozen, "results": shown})))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    freeze(sys.argv[1])
