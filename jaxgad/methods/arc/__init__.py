"""ARC and ARC_zero: one pretrained model for any graph."""
