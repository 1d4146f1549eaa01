"""Deciding what a text is about: which command, which brief, which agent."""
