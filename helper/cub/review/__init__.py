"""A finished run, read from its branch: showing, accepting, rejecting and discarding it."""
