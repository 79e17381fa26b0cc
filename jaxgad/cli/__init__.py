"""The `jaxgad` command."""
