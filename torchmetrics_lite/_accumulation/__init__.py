"""A batch's one way into the state."""
