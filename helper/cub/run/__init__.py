"""From ready tasks to verified commits. `attempt.py` has the whole way of one task."""
