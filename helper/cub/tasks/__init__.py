"""The task graph, the rules for changing it and the reports on it."""
