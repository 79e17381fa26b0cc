"""Generated graphs and injected anomalies."""
