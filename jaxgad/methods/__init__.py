"""The protocol that every method follows, the `Detector` over it, and the methods themselves."""
