"""Speed and memory beside torchmetrics, torcheval and ignite. docs/speed.md has the method and the figures."""
