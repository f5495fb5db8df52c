"""`python -m bugmill`."""

from bugmill.cli import main

main()
