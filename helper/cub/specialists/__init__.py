"""Specialists: agents with skills, how they are scored against a problem, and what they learn."""
