"""A language model's batch: logits, or in their place one of the keywords `loss`, `predicted` and `entropy`.

Before and after its checks, a batch that came by keyword has that tensor both as `preds` and as `extra`.
"""

import torch
from torch import Tensor

from .._common.errors import InvalidInputError
from .._kernels import masking, tokens
from .._kernels.batch import Batch
from .._kernels.masking.options import MASKED, masking_for
from .._kernels.modes import ANY_CLASS
from .._kernels.screening import not_ignored, read_labels, widen
from .._kernels.tokens.options import BAD_ID, Digest, options_for
from .._metric_state.transaction import Digests
from . import inputs

LOSS, PREDICTED, ENTROPY = "loss", "predicted", "entropy"
# A loss or an entropy from 16-bit numbers may be a little below 0. Log-probabilities in their place go far below.
LEAST_VALUE = -0.5


def _advice_on_logits(logits: Tensor, target: Tensor, keyword: str) -> str:
    if logits.shape == target.shape:
        return f"It takes logits, with a last axis for the vocabulary. Without them, pass {keyword}= and target=."
    if logits.ndim == 3 and logits.shape[::2] == target.shape:
        return "The vocabulary belongs on the last axis: pass preds.movedim(1, -1)."
    if logits.ndim == 3 and logits.shape[:2] == target.shape[::-1]:
        return "The axes of the batch and of the tokens are swapped in one of them."
    if logits.ndim == 3 and target.ndim == 2 and len(logits) == len(target):
        return "They must have equally many tokens. For a causal model pass logits[:, :-1] and labels[:, 1:]."
    return "They must be (batch, tokens, vocabulary) and (batch, tokens)."


def fitted(owner: str, device: torch.device, given: Batch, keyword: str, top_k: int = 1) -> tuple[Tensor, Tensor]:
    """The logits or the keyword's tensor, and the target. Predicted ids get a last axis of `top_k`."""
    device, role = inputs.device_of(device, given.preds, given.target), "preds" if given.extra is None else keyword
    found = inputs.as_tensor(owner, role, given.preds, device)
    target = inputs.as_tensor(owner, "target", given.target, device).detach()
    if given.extra is None:
        if found.ndim < 2 or found.shape[:-1] != target.shape:
            raise inputs.mismatch(owner, found, target, _advice_on_logits(found, target, keyword))
        if found.shape[-1] < top_k and target.numel():
            raise inputs.mismatch(owner, found, target, f"The vocabulary must have {top_k} or more ids.")
        return found if found.is_floating_point() else found.float(), target
    shapes = f"{owner}: {keyword} has shape {tuple(found.shape)} but target has shape {tuple(target.shape)}"
    if keyword == PREDICTED:
        found = found.unsqueeze(-1) if found.shape == target.shape else found
        if not target.ndim or found.shape[:-1] != target.shape or found.shape[-1] < top_k:
            wanted = "an id" if top_k == 1 else f"the {top_k} best ids, on a last axis,"
            raise InvalidInputError(f"{shapes}. It must hold {wanted} for each token.")
        return found[..., :top_k], target
    if not target.ndim or found.shape != target.shape:
        raise InvalidInputError(f'{shapes}. It must hold a value for each token, as with reduction="none".')
    return found, target


def ids_in(token_bytes: bytes) -> int:
    return len(token_bytes) // 4


def require_entry_for_each_id(owner: str, token_bytes: bytes | None, logits: Tensor) -> None:
    if token_bytes is not None and ids_in(token_bytes) != logits.shape[-1]:
        problem = f"token_bytes has {ids_in(token_bytes):,} entries, but the logits have {logits.shape[-1]:,} ids"
        raise InvalidInputError(f"{owner}: {problem}. If the model pads its vocabulary, pad token_bytes with zeros.")


def rules(batch: Batch | None, keyword: str, ignore_index: int | None, vocabulary: int | None = None) -> list[str]:
    if batch is not None and batch.extra is None:
        vocabulary = batch.preds.shape[-1]
    last, ignored = "the last id" if vocabulary is None else vocabulary - 1, f", or ignore_index={ignore_index}"
    found = [f"Token ids must be whole numbers from 0 to {last}{'' if ignore_index is None else ignored}"]
    if batch is not None:
        found.append(inputs.range_of("target", batch.target, batch.mask))
    if batch is None or batch.extra is not None:
        found.append(f"{keyword} must hold ids" if keyword == PREDICTED else f"{keyword} must not be negative")
    return [*found, "Padding needs ignore_index or mask="]


def _in_two_axes(rows: Tensor, vocabulary: tuple[int, ...] = ()) -> Tensor:
    return rows if rows.ndim == 2 + len(vocabulary) else rows.reshape(len(rows), -1, *vocabulary)


def digest_of(batch: Batch, ignore_index: int | None, with_softmax: bool) -> Digest:
    """Of checked logits. Masked tokens are skipped, like ignored ones."""
    logits, target = batch.preds.detach() if batch.preds.requires_grad else batch.preds, batch.target
    if batch.mask is not None:
        ignore_index = MASKED if ignore_index is None else ignore_index
        target = masking.KERNEL.run(masking_for(ignore_index), target, batch.mask)
    operands = _in_two_axes(logits, (logits.shape[-1],)), _in_two_axes(target)
    digest = tokens.KERNEL.run(options_for(ignore_index, with_softmax), *operands)
    return digest if target.ndim == 2 else Digest(*[part.view(target.shape) for part in digest])


def kept_tokens(batch: Batch, ignore_index: int | None) -> Tensor | None:
    """Those that are neither ignored nor masked. None for all."""
    if ignore_index is None:
        return batch.mask
    is_kept = not_ignored(batch.target, ignore_index)
    return is_kept if batch.mask is None else is_kept & batch.mask


def _from_logits(
    batch: Batch, keyword: str, ignore_index: int | None, shared: Digests | None
) -> tuple[Tensor, Tensor | None]:
    if shared is None:
        digest = digest_of(batch, ignore_index, keyword != PREDICTED)
        is_kept: Tensor | None = digest.is_kept
    else:
        # An id outside the vocabulary is skipped anyway, so metrics that differ in such a one share a digest.
        skipped = ignore_index if ignore_index is not None and 0 <= ignore_index < batch.preds.shape[-1] else None
        if skipped not in shared.found:
            shared.found[skipped] = ignore_index, digest_of(batch, ignore_index, shared.keywords != {PREDICTED})
        made_for, digest = shared.found[skipped]
        is_kept = digest.is_kept if made_for == ignore_index else kept_tokens(batch, ignore_index)
    return {LOSS: digest.loss, ENTROPY: digest.entropy, PREDICTED: digest.rank}[keyword], is_kept


def _rank_among(predicted: Tensor, ids: Tensor) -> Tensor:
    """0 for a target that is among the predicted ids, and else their number."""
    rank = torch.where((predicted == ids.unsqueeze(-1)).any(-1), 0.0, float(predicted.shape[-1]))
    if not predicted.is_floating_point():
        return rank
    are_scores = (predicted.frac().abs() > 0).any(-1)
    return rank.masked_fill(predicted.isnan().any(-1), torch.nan).masked_fill(are_scores, BAD_ID)


def of_each_token(
    batch: Batch, keyword: str, ignore_index: int | None, shared: Digests | None
) -> tuple[Tensor, Tensor | None]:
    """Each token's loss, entropy or rank, as in a `Digest`, and which tokens count."""
    if batch.extra is None:
        return _from_logits(batch, keyword, ignore_index, shared)
    ids, is_known = read_labels(batch.target, ANY_CLASS)
    values = _rank_among(batch.preds, ids) if keyword == PREDICTED else widen(batch.preds)
    return values.where(is_known, BAD_ID), kept_tokens(batch, ignore_index)
