"""Errors for what stays in torchmetrics: its other domains, and their commonest names."""

import importlib.abc
import sys
from collections.abc import Sequence
from types import ModuleType

_PACKAGE = __name__.partition(".")[0]
_DOMAINS = "audio clustering detection image multimodal nominal regression retrieval segmentation shape text video"
_CLASSES = """
    BLEUScore CharErrorRate CosineSimilarity ExplainedVariance KLDivergence MeanAbsoluteError
    MeanAbsolutePercentageError MeanSquaredError MeanSquaredLogError PeakSignalNoiseRatio PearsonCorrCoef
    R2Score RetrievalMAP RetrievalMRR RetrievalNormalizedDCG SpearmanCorrCoef StructuralSimilarityIndexMeasure
    WordErrorRate
"""
_FUNCTIONS = """
    bleu_score char_error_rate cosine_similarity explained_variance kl_divergence mean_absolute_error
    mean_absolute_percentage_error mean_squared_error pairwise_cosine_similarity peak_signal_noise_ratio
    pearson_corrcoef r2_score spearman_corrcoef structural_similarity_index_measure word_error_rate
"""

# Paths within either package.
MODULES = frozenset({*_DOMAINS.split(), *(f"functional.{name}" for name in (*_DOMAINS.split(), "pairwise"))})
NAMES = frozenset({*_CLASSES.split(), *(f"functional.{name}" for name in _FUNCTIONS.split()), "wrappers.FeatureShare"})


def _advice(path: str) -> str:
    return (
        f"{_PACKAGE} is for classification, and has no {path}. Import it from torchmetrics, as torchmetrics.{path}. "
        "The two libraries mix, also in one MetricCollection."
    )


def missing_attribute(module: str, name: str) -> Exception:
    """For a module's `__getattr__`. `from ... import` would discard the message of an `AttributeError`."""
    path = f"{module}.{name}".removeprefix(f"{_PACKAGE}.")
    if path in MODULES or path in NAMES:
        return ImportError(_advice(path))
    return AttributeError(f"module {module!r} has no attribute {name!r}")


class _OtherDomains(importlib.abc.MetaPathFinder):
    """Is asked once the usual finders have failed, and words the error."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        package, _, within = name.partition(".")
        if package == _PACKAGE and within in MODULES:
            raise ModuleNotFoundError(_advice(within), name=name)


sys.meta_path.append(_OtherDomains())
