"""The host graph, and its padded form for the device."""
