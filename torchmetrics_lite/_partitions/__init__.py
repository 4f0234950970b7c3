"""A metric's state kept apart for each group or bucket of the samples."""
