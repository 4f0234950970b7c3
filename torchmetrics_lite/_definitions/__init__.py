"""What each built-in metric is: its statistic, its formula and the description of its result."""
