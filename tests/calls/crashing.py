"""Runs shelfscope, and kills it with SIGKILL just before or after one of the store's steps."""

import os
import signal
import sys

from shelfscope.calls.store import Store
from shelfscope.cli.main import main

when, step = sys.argv[1].split()
real = getattr(Store, step)


def fatal(*args):
    if when == "after":
        real(*args)
    os.kill(os.getpid(), signal.SIGKILL)


setattr(Store, step, fatal)
main(sys.argv[2:])
