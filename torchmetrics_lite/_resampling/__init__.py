"""Jackknife intervals over buckets of the samples."""
