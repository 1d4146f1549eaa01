"""One backlog for a team, through a branch of the git remote."""
