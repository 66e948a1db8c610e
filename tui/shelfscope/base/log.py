"""The debug log. It goes nowhere unless `--log FILE`, or a program that imports us, asks for it."""

import logging

log = logging.getLogger("shelfscope")
log.addHandler(logging.NullHandler())
