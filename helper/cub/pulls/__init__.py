"""A run as pull requests: publishing it, and answering its reviewers."""
