"""The recipes for the shipped weights, the accuracy tables and the speed benchmark."""
