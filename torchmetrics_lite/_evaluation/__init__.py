"""From a number to a results table: metrics by group, intervals for any metric, and comparisons."""
