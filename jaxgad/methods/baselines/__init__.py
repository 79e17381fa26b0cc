"""The methods that a model must beat to earn its place: simple ones, and the papers'."""
