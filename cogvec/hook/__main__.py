"""`python -m cogvec.hook`."""

from cogvec.hook import main

main()
