"""The names of each kind of metric's inputs. A binding gives the arguments of `update` their places in a `Batch`.

They are still unchecked. `parts` comes from a `ByGroup` or a `Resampled`.
"""

from typing import Any

from .._common.errors import InvalidInputError
from .._common.settings import Settings
from .._kernels.batch import Batch
from .._statistics.inputs import without_target


def preds_and_target(
    settings: Settings, parts: Any, /, preds: Any, target: Any, *more: Any, sample_weight: Any = None, mask: Any = None
) -> Batch:
    if more:
        raise TypeError(f"{settings.name} takes preds and target. Pass weights as sample_weight=.")
    return Batch(preds, target, sample_weight, parts, mask)


def tokens(
    keyword: str,
    settings: Settings,
    parts: Any,
    /,
    preds: Any = None,
    target: Any = None,
    *,
    loss: Any = None,
    predicted: Any = None,
    entropy: Any = None,
    sample_weight: Any = None,
    mask: Any = None,
) -> Batch:
    """Logits come first. A metric passes over the keywords of its relatives."""
    if target is None:
        raise TypeError(f"{settings.name} needs target, the ids of the tokens that were to be predicted.")
    if preds is not None:
        return Batch(preds, target, sample_weight, parts, mask)
    if (stand_in := {"loss": loss, "predicted": predicted, "entropy": entropy}[keyword]) is None:
        raise InvalidInputError(f"{settings.name} needs logits, or else the keyword {keyword}= for each token.")
    return Batch(stand_in, target, sample_weight, parts, mask, stand_in)


def confidence_and_correct(
    settings: Settings, parts: Any, /, confidence: Any, correct: Any, *, sample_weight: Any = None, mask: Any = None
) -> Batch:
    return Batch(confidence, correct, sample_weight, parts, mask)


def with_groups(
    settings: Settings, _: None, /, preds: Any, target: Any, groups: Any, *, sample_weight: Any = None, mask: Any = None
) -> Batch:
    if target is None and settings.criterion == "demographic_parity":
        target = without_target(preds)
    return Batch(preds, target, sample_weight, groups, mask)


def two_models(settings: Settings, _: None, /, preds_a: Any, preds_b: Any, target: Any, *, mask: Any = None) -> Batch:
    return Batch(preds_a, target, mask=mask, extra=preds_b)


def with_ids(settings: Settings, _: None, /, preds: Any, target: Any, ids: Any = None, *, mask: Any = None) -> Batch:
    return Batch(preds, target, mask=mask, extra=ids)


def value_and_weight(
    settings: Settings, parts: Any, /, value: Any, weight: Any = None, *, sample_weight: Any = None, mask: Any = None
) -> Batch:
    if value is None:
        raise InvalidInputError(f"{settings.name}: value must be a number or a tensor, but is None.")
    return Batch(value, weight, sample_weight, parts, mask)


def value_alone(settings: Settings, parts: Any, /, value: Any, *, sample_weight: Any = None, mask: Any = None) -> Batch:
    return value_and_weight(settings, parts, value, sample_weight=sample_weight, mask=mask)
