"""The Triton kernel's unrolled paths for few classes, against `argmax` and `bincount`."""

import pytest
import torch

from torchmetrics_lite import use_backend
from torchmetrics_lite._statistics.specs import forget_specs
from torchmetrics_lite.classification import MulticlassConfusionMatrix, MulticlassStatScores

from ..helpers import generator

pytest.importorskip("triton", minversion="3.5")

from torchmetrics_lite._kernels.counts import cuda

pytestmark = pytest.mark.exhaustive

IGNORED = 255


def awkward_batch(shape, dtype):
    """Scores with many ties and some odd values, and labels of which some are ignored or out of range."""
    random, classes = generator(0), shape[1]
    preds = torch.randint(-3, 4, shape, generator=random) / 2
    for value in (torch.nan, torch.inf, -torch.inf, -0.0):
        preds[torch.rand(shape, generator=random) < 0.1 / classes] = value
    rows = (shape[0], *shape[2:])
    preds.movedim(1, -1)[torch.rand(rows, generator=random) < 0.02] = -torch.inf
    target = torch.randint(classes, rows, generator=random)
    for label in (IGNORED, classes, -1):
        target[torch.rand(rows, generator=random) < 0.05] = label
    return preds.to(dtype), target


def matrix_of(preds, target):
    classes = preds.shape[1]
    counted = (preds.amax(1) > -torch.inf) & (target >= 0) & (target < classes)
    cells = (target * classes + preds.argmax(1))[counted]
    return torch.bincount(cells, minlength=classes**2).view(classes, classes)


def channels_last(preds):
    return preds.movedim(1, -1).contiguous().movedim(-1, 1)


def cropped(preds):
    return torch.nn.functional.pad(preds, (0, -preds.shape[-1] % 16))[..., : preds.shape[-1]]


def every_other_sample(preds):
    return channels_last(preds.repeat_interleave(2, 0))[::2]


def shifted(preds):
    return torch.cat([preds.flatten()[:1], preds.flatten()])[1:].view(preds.shape)


@pytest.fixture
def tilings(monkeypatch):
    """The tilings that the test's batches were given."""
    chosen, choose = [], cuda.choose_tiling
    forget_specs()  # with their plans

    def record(spec, layout):
        chosen.append(choose(spec, layout))
        return chosen[-1]

    monkeypatch.setattr(cuda, "choose_tiling", record)
    return chosen


@pytest.mark.parametrize(
    ("shape", "dtype", "lay_out", "path"),
    [
        ((3, 19, 1040), torch.bfloat16, torch.clone, "columns"),
        ((1, 32, 1101), torch.float32, torch.clone, "columns"),
        ((2, 2, 600), torch.float16, cropped, "columns"),
        ((2, 5, 528), torch.float32, shifted, "columns"),
        ((3, 19, 400), torch.float32, channels_last, "packed"),
        ((2, 21, 1100), torch.bfloat16, channels_last, "packed"),
        ((2, 3, 528), torch.float32, every_other_sample, "packed"),
        ((1101, 10), torch.float32, torch.clone, "packed"),
        ((1024, 2), torch.float16, torch.clone, "packed"),
        ((1030, 12), torch.bfloat16, torch.clone, "packed"),
        ((1030, 32), torch.bfloat16, torch.clone, "packed"),
        ((7, 10), torch.float32, torch.clone, "packed"),
        ((600, 10), torch.float32, shifted, "loop"),
        ((600, 10), torch.float32, cropped, "loop"),
        ((600, 10), torch.float64, torch.clone, "loop"),
    ],
)
def test_matrix(shape, dtype, lay_out, path, device, tilings):
    preds, target = awkward_batch(shape, dtype)
    metric = MulticlassConfusionMatrix(shape[1], ignore_index=IGNORED, validate_args=False, nan_strategy="ignore")
    with use_backend("triton"):
        metric.update(lay_out(preds.to(device)), target.to(device))
    with pytest.warns(UserWarning):
        assert torch.equal(metric.compute().cpu(), matrix_of(preds, target))
    assert ("packed" if tilings[0].packed else "columns" if tilings[0].unrolled else "loop") == path


@pytest.mark.parametrize("lay_out", [torch.clone, channels_last])
def test_counts_of_each_sample(lay_out, device, tilings):
    preds, target = awkward_batch((2, 6, 1040), torch.bfloat16)
    metric = MulticlassStatScores(
        6, average=None, multidim_average="samplewise", ignore_index=IGNORED, validate_args=False, nan_strategy="ignore"
    )
    with use_backend("triton"):
        metric.update(lay_out(preds.to(device)), target.to(device))
    with pytest.warns(UserWarning):
        hits, false_alarms, _, misses, _ = metric.compute().cpu().unbind(-1)
    matrices = torch.stack([matrix_of(scores[None], labels[None]) for scores, labels in zip(preds, target)])
    assert torch.equal(hits, matrices.diagonal(dim1=1, dim2=2))
    assert torch.equal(hits + false_alarms, matrices.sum(1))
    assert torch.equal(hits + misses, matrices.sum(2))
    assert tilings[0].unrolled
