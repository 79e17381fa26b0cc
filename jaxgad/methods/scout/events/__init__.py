"""Scout on event tables."""
