"""The front end for other agents: a Model Context Protocol server."""
