"""Bringing another tracker's backlog in, and writing ours out."""
