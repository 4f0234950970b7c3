"""The few statistics that read batches. Every metric is a formula over one of them."""
