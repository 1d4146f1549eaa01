"""Findings: running checkers, reading their reports, and filing what they found as tasks."""
