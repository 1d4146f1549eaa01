"""The one text classifier, for commands, briefs and agents alike."""
