"""`python -m jaxgad`."""

from jaxgad.cli.main import run

run()
