"""`python -m cogvec`."""

from cogvec.cli import main

main(prog_name="cogvec")
