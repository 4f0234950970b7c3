"""What a tally has to say about the rows behind it, as errors and warnings."""

from .._common.errors import InvalidInputError, warn
from .._common.settings import Settings
from .._kernels.batch import Batch
from .._kernels.tally import BAD, COUNTED, NAN, too_many_nans
from .._metric_state.sync import Stream
from .base import Statistic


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
    names = {role: getattr(data, "name", None) for role, data in zip(("preds", "target", "sample_weight"), given)}
    return "".join(f" {role} is the column {name!r}." for role, name in names.items() if isinstance(name, str))


def review(settings: Settings, statistic: Statistic, tally: list[int], stream: Stream) -> str | None:
    """Raises or warns about a whole stream. Returns why it has no right result, if it has none."""
    name, counted, bad, nan = settings.name, tally[COUNTED], tally[BAD], tally[NAN]
    if (bad or nan) and (problem := refusal(settings, statistic, bad, nan)):
        raise InvalidInputError(f"{problem} With validate_args set to False, the result is that of the other rows.")
    if stream.loss is not None:
        return stream.loss
    if bad:
        warn(f"{name}: {_rows(bad)} invalid and left out. {_rules(settings, statistic)}")
    if nan and not settings.ignores_nan:
        share = f"{100 * nan / (counted + bad + nan):.3g}% of all rows"
        if too_many_nans(nan, counted):
            return (
                f"{_rows(nan)} {statistic.nan_phrase} ({share}). With nan_strategy='ignore' it is that of the others."
            )
        warn(f"{name}: {_rows(nan)} {statistic.nan_phrase} and left out ({share}).")
    return statistic.flaw(tally)


THIN_EVIDENCE = (
    "a few scores lie outside 0 to 1, or none lies far outside, so they may be logits or probabilities. "
    "Pass from_logits=True, or clamp them and pass False."
)
