"""From words to a command, a brief or an agent."""
