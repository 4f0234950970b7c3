"""The error for a name that is not here, and perhaps stays in torchmetrics."""


def missing_attribute(module: str, name: str) -> AttributeError:
    """For a module's `__getattr__`."""
    return AttributeError(
        f"module {module!r} has no attribute {name!r}. This library has classification, aggregation, five "
        "regression metrics and four for language models: import the rest from torchmetrics. The two mix, also in one "
        "MetricCollection."
    )
