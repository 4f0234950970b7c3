"""Results for people and loggers: their descriptions, flat numbers and plots."""
