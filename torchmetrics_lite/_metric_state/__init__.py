"""The state of one metric: holding, changing, merging, syncing and saving it."""
