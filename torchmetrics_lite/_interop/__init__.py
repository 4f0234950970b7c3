"""Other people's code: torchmetrics, Ignite, TorchScript, and users' subclasses."""
