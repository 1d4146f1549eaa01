"""The front end that shows the backlog live in a terminal."""
