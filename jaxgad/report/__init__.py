"""Reasons for alerts, plots, and the HTML page."""
