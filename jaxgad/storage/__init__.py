"""Atomic files and checkpoints."""
