"""The one guarded way to ask a model, through `claude -p`, and the log of every call."""
