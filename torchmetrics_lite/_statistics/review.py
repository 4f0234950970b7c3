"""What a tally has to say about the rows behind it, as errors and warnings."""

from .._common.errors import InvalidInputError, warn
from .._common.settings import Settings
from .._kernels.batch import Batch
from .._kernels.spec import BAD, COUNTED, NAN
from .base import Statistic


def _rows(count: int) -> str:
    return "1 row is" if count == 1 else f"{count:,} rows are"


def _rules(settings: Settings, batch: Batch | None = None) -> str:
    labels = "0 or 1"
    if settings.task == "multiclass":
        labels = "whole numbers from 0 to " + (f"{settings.classes - 1}" if settings.classes else "the last class")
    rules = [
        f"Labels must be {labels}"
        + (f", or ignore_index={settings.ignore_index}" if settings.ignore_index is not None else "")
    ]
    if batch is not None and batch.distribution is not None:
        rules = ["A target of the scores' shape must have no negative entries, and rows that sum to 1"]
    elif batch is not None:
        for role, given in (("target", batch.target), ("preds", batch.preds)):
            if role == "target" or (given.shape == batch.target.shape and not given.is_floating_point()):
                low, high = given.double().aminmax()
                rules.append(f"Here {role} runs from {low:.12g} to {high:.12g}")
    if settings.num_groups:
        rules.append(f"Groups must be from 0 to {settings.num_groups - 1}")
    if settings.from_logits is False:
        rules.append("With from_logits=False, scores must be probabilities")
    if settings.ignore_index is None:
        rules.append("Padding needs ignore_index")
    if batch is None or batch.weight is not None:
        rules.append("A sample_weight must be finite and not negative")
    return ". ".join(rules) + "."


def invalid_rows_message(settings: Settings, bad: int, nan: int, batch: Batch | None = None) -> str | None:
    """Why these settings refuse that many bad and NaN rows, if they do."""
    if settings.validate_args and bad:
        return f"{settings.name}: {_rows(bad)} invalid. {_rules(settings, batch)}"
    if settings.validate_args and nan and settings.nan_strategy == "error":
        return f"{settings.name}: {_rows(nan)} scored NaN, and nan_strategy is 'error'."
    return None


def check_tally(settings: Settings, statistic: Statistic, tally: list[int]) -> None:
    """Raises or warns about a whole stream."""
    name, counted, bad, nan = settings.name, tally[COUNTED], tally[BAD], tally[NAN]
    if refusal := invalid_rows_message(settings, bad, nan):
        raise InvalidInputError(f"{refusal} With validate_args set to False, the result is that of the other rows.")
    if bad:
        warn(f"{name}: {_rows(bad)} invalid and left out. {_rules(settings)}")
    if nan and settings.nan_strategy != "ignore":
        warn(f"{name}: {_rows(nan)} scored NaN and left out ({100 * nan / (counted + bad + nan):.3g}% of all rows).")
    if not counted:
        warn(f"{name}: no rows have been counted, so the result says nothing about the model.")
    if doubt := statistic.warning(tally):
        warn(f"{name}: {doubt}")
    if settings.from_logits is not None or settings.normalization is None or not statistic.reads_scale:
        return
    scores = counted * (settings.num_classes or 1)
    for outside_cell, far_cell in statistic.evidence_cells:
        outside, far = tally[outside_cell], tally[far_cell]
        if outside and (1000 * outside < scores or (scores >= 1000 and not far)):
            seen = f"{outside:,} of {scores:,} scores lie outside 0 to 1" + ("" if far else ", none of them far")
            warn(f"{name}: {seen}, so all are read as logits. Pass from_logits=True, or clamp them and pass False.")
