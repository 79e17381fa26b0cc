"""Comparing detectors: label budgets, simple baselines, sweeps and their summaries."""
