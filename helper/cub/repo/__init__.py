"""git and the commands of a project, with no knowledge of tasks."""
