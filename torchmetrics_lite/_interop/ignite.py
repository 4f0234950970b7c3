"""What Ignite asks of a metric. It is not imported unless the user has done so."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor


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
