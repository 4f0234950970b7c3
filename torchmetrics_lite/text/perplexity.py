"""The perplexity of a language model, where torchmetrics has it. Pickles know it by its module in `classification`."""

from ..classification import Perplexity as Perplexity
