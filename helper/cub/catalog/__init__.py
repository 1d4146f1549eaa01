"""Definitions in Markdown: briefs, workflows, agents and examples."""
