"""Numerics and compilation shared by every method."""
