"""Columns and edges, turned into numbers that a model can read."""
