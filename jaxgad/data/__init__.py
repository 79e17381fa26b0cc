"""Graphs in host memory: reading them, generating them, and turning their columns into numbers."""
