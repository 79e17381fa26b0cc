"""What had happened before each event, and the features that follow from it."""
