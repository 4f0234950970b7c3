"""The perplexity of a language model, where torchmetrics has it."""

from ..classification import perplexity as perplexity
