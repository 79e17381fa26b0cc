"""TGTOD: a supervised, patched, hierarchical transformer for temporal graphs."""
