"""The default where no anomaly is known: Scout, ARC and plain outlyingness together."""
