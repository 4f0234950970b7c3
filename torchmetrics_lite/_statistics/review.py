"""What a tally has to say about the rows behind it, as errors and warnings."""

from .._common.errors import InvalidInputError, warn
from .._common.settings import Settings
from .._kernels.batch import Batch
from .._kernels.tally import BAD, NAN
from .._metric_state.sync import Stream
from .base import Statistic
from .columns import column_name

_COUNTED_BY = "skipped_rows has their number."


def _rows(count: int) -> str:
    return "1 row is" if count == 1 else f"{count:,} rows are"


def _rules(settings: Settings, statistic: Statistic, batch: Batch | None = None) -> str:
    rules = statistic.rules(settings, batch)
    if settings.num_groups:
        rules.append(f"Groups must be from 0 to {settings.num_groups - 1}")
    if settings.has_listed_clusters:
        rules.append("Each cluster must be among the ids in buckets")
    if batch is None or batch.weight is not None:
        rules.append("A sample_weight must be finite and not negative")
    return ". ".join(rules) + "."


def refusal(settings: Settings, statistic: Statistic, bad: int, nan: int, batch: Batch | None = None) -> str | None:
    """Why these settings refuse that many bad and NaN rows, if they do."""
    if settings.validate_args and bad:
        return f"{settings.name}: {_rows(bad)} invalid. {_rules(settings, statistic, batch)}"
    if settings.validate_args and nan and settings.nan_strategy == "error":
        return f"{settings.name}: {_rows(nan)} {statistic.nan_phrase}, and nan_strategy is 'error'."
    return None


def name_columns(given: Batch) -> str:
    """For a refusal: which columns of a DataFrame a batch came from."""
    names = {role: column_name(data) for role, data in zip(("preds", "target", "sample_weight"), given)}
    return "".join(f" {role} is the column {name!r}." for role, name in names.items() if name)


def review(settings: Settings, statistic: Statistic, tally: list[int], stream: Stream) -> None:
    """Raises or warns about the bad rows of a whole stream."""
    bad, nan = tally[BAD], tally[NAN]
    if (bad or nan) and (problem := refusal(settings, statistic, bad, nan)):
        raise InvalidInputError(f"{problem} With validate_args set to False, the result is that of the other rows.")
    if bad and stream.loss is None:
        warn(f"{settings.name}: some rows are invalid and left out. {_COUNTED_BY} {_rules(settings, statistic)}")


def warn_of_nan_rows(settings: Settings, statistic: Statistic) -> None:
    warn(f"{settings.name}: some rows are {statistic.nan_phrase} and left out. {_COUNTED_BY}")


THIN_EVIDENCE = (
    "a few scores lie outside 0 to 1, or none lies far outside, so they may be logits or probabilities. "
    "Pass from_logits=True, or clamp them and pass False."
)
