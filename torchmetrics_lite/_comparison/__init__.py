"""Several models side by side: paired tests and the results table."""
