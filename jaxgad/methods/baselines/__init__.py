"""Simple methods, which a model must beat to earn its place."""
