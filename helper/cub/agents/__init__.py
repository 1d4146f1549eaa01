"""One call to a coding agent, within money, time and permissions. Claude Code is behind it."""
