"""The Metric behind every class of a language model's tokens."""

from typing import Any

from torch import Tensor

from ._built_in import BuiltInMetric
from ._common.help import signature_of
from ._common.types import Data


class TokenMetric(BuiltInMetric[Tensor]):
    ignore_index: int | None

    def update(
        self,
        preds: Data | None = None,
        target: Data | None = None,
        *,
        loss: Data | None = None,
        predicted: Data | None = None,
        entropy: Data | None = None,
        sample_weight: Data | None = None,
        mask: Data | None = None,
    ) -> None:
        """Adds a batch of logits, or without them of what this metric needs of each token.

        Args:
            preds: Logits of (batch, tokens, vocabulary), or of (tokens, vocabulary).
            target: The ids that they predict. For a causal model pass `logits[:, :-1]` and `labels[:, 1:]`.
            loss: For perplexity and bits per byte: each token's negative log-likelihood, in nats.
            predicted: For accuracy: each token's best id, or the k best on a last axis.
            entropy: For entropy: that of each token's predicted distribution, in nats.
            sample_weight: (batch,) or (batch, tokens): finite weights of 0 or more.
            mask: Boolean, (batch,) or (batch, tokens). Tokens that are False count for nothing.
        """
        keywords = {"loss": loss, "predicted": predicted, "entropy": entropy}
        self._built_in.update((preds, target), {**keywords, "sample_weight": sample_weight, "mask": mask})

    @signature_of(update)
    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """Adds a batch as `update` does, and returns its own result."""
        return super().forward(*args, **kwargs)
