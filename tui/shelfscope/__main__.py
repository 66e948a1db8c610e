"""`python -m shelfscope`."""

from shelfscope.cli.main import run

run()
