"""What the built-in metrics need: their definitions, and the way from a batch into a state."""
