"""What holds for a tree of metrics: collections, wrappers, and the metrics within them."""
