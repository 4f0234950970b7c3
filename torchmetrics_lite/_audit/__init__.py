"""The parts of `python -m torchmetrics_lite.audit`. Nothing else imports them."""
