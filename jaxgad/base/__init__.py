"""What every other package stands on: errors, limits, settings, compilation and devices."""
