"""What every layer uses: errors, files, git, processes, rendering and the command table."""
