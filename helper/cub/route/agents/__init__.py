"""From a problem to the specialists that take it."""
