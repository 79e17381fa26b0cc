"""`python -m jaxgad`."""

from jaxgad.cli.main import main

main()
