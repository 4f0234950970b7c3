"""What a tally has to say about the rows behind it, as errors and warnings."""

from .._common.errors import InvalidInputError, warn
from .._common.settings import Settings
from .._kernels.batch import Batch
from .._kernels.tally import BAD, COUNTED, NAN, too_many_nans
from .._metric_state.store import Values
from .._metric_state.sync import Stream
from .base import Statistic


def _rows(count: int) -> str:
    return "1 row is" if count == 1 else f"{count:,} rows are"


def _has_fractions(batch: Batch) -> bool:
    preds = batch.preds
    return preds.shape == batch.target.shape and preds.is_floating_point() and bool((preds.frac().abs() > 0).any())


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
    elif batch is not None and settings.task == "multiclass" and _has_fractions(batch):
        shape = f"(N, {settings.classes or 'C'}, ...)"
        rules = [f"preds has the target's shape, and so must hold labels, but has fractions. Scores must be {shape}"]
    elif batch is not None:
        for role, given in (("target", batch.target), ("preds", batch.preds)):
            holds_labels = settings.task == "multiclass" or not given.is_floating_point()
            if role == "target" or (given.shape == batch.target.shape and holds_labels):
                low, high = given.double().aminmax()
                found = "holds NaN, a missing value" if low.isnan() else f"runs from {low:.12g} to {high:.12g}"
                rules.append(f"Here {role} {found}")
    if settings.num_groups:
        rules.append(f"Groups must be from 0 to {settings.num_groups - 1}")
    if settings.has_listed_clusters:
        rules.append("Each cluster must be among the ids in buckets")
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


def name_columns(given: Batch) -> str:
    """For a refusal: which columns of a DataFrame a batch came from."""
    names = {role: getattr(data, "name", None) for role, data in zip(("preds", "target", "sample_weight"), given)}
    return "".join(f" {role} is the column {name!r}." for role, name in names.items() if isinstance(name, str))


def review(settings: Settings, statistic: Statistic, tally: list[int], stream: Stream) -> str | None:
    """Raises or warns about a whole stream. Returns why it has no right result, if it has none."""
    name, counted, bad, nan = settings.name, tally[COUNTED], tally[BAD], tally[NAN]
    if (bad or nan) and (refusal := invalid_rows_message(settings, bad, nan)):
        raise InvalidInputError(f"{refusal} With validate_args set to False, the result is that of the other rows.")
    if stream.loss is not None:
        return stream.loss
    if bad:
        warn(f"{name}: {_rows(bad)} invalid and left out. {_rules(settings)}")
    if nan and settings.nan_strategy != "ignore":
        share = f"{100 * nan / (counted + bad + nan):.3g}% of all rows"
        if too_many_nans(nan, counted):
            return f"{_rows(nan)} scored NaN ({share}). With nan_strategy='ignore' it is that of the others."
        warn(f"{name}: {_rows(nan)} scored NaN and left out ({share}).")
    return statistic.flaw(tally)


THIN_EVIDENCE = (
    "a few scores lie outside 0 to 1, or none lies far outside, so they may be logits or probabilities. "
    "Pass from_logits=True, or clamp them and pass False."
)


def thinly_proved_logits(settings: Settings, statistic: Statistic, values: Values, tally: list[int]) -> list[int]:
    """The tally's cells by which scores are read as logits, though they could as well be probabilities.

    Those overshoot on both sides, as after bicubic upsampling. An untrained model's small logits only fall below 0.
    """
    if settings.from_logits is not None or settings.normalization is None or not statistic.reads_scale:
        return []
    scores, thin = tally[COUNTED] * (settings.num_classes or 1), []
    for cell in statistic.outside_cells:
        outside = tally[cell]
        if outside and (1000 * outside < scores or (scores >= 1000 and statistic.overshoots(values, tally, cell))):
            thin.append(cell)
    return thin
