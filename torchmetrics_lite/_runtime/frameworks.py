"""What Lightning and Ignite ask of a metric. Neither is imported unless the user has done so."""

import sys
from collections.abc import Mapping
from typing import Any

from torch import Tensor


def announce(metric_class: type) -> None:
    """Lightning logs a metric object only if it is an instance of torchmetrics' abstract base class."""
    base = getattr(sys.modules.get("torchmetrics"), "Metric", None)
    if base is not None and hasattr(base, "register") and not issubclass(metric_class, base):
        base.register(metric_class)


def attach(metric: Any, engine: Any, name: str) -> None:
    from ignite.engine import Events

    def update(engine: Any) -> None:
        output = engine.state.output
        if isinstance(output, Mapping):
            metric.update(output["y_pred"], output["y"])
        elif isinstance(output, list | tuple):
            metric.update(*output)
        else:
            metric.update(output)

    def plain(value: Any) -> Any:
        return value.item() if isinstance(value, Tensor) and value.ndim == 0 else value

    def publish(engine: Any) -> None:
        result = metric.compute()
        if isinstance(result, Mapping):
            result = {key: plain(value) for key, value in result.items()}
            engine.state.metrics.update(result)
        engine.state.metrics[name] = plain(result)

    engine.add_event_handler(Events.EPOCH_STARTED, lambda _: metric.reset())
    engine.add_event_handler(Events.ITERATION_COMPLETED, update)
    engine.add_event_handler(Events.EPOCH_COMPLETED, publish)
