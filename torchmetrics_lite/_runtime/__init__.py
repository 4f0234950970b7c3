"""What any metric needs, built in or not: ranks, checkpoints, frameworks, and running a subclass's own code."""
