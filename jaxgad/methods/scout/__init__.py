"""Scout: one detector for any number of labels."""
