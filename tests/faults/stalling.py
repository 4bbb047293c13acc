"""``raysl``, in trouble at the fourth write of a file: python stalling.py TROUBLE NAME WORDS..."""

import itertools
import resource
import signal
import sys
import time
from contextlib import contextmanager

from raysl.cli.main import main
from raysl.io.locations import Location

trouble, name = sys.argv.pop(1), sys.argv.pop(1)
writes, writing = itertools.count(1), Location.writing


@contextmanager
def troubled(self):
    fourth = self.name.endswith(name) and next(writes) == 4
    if fourth and trouble == "full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    with writing(self) as file:
        yield file
        if fourth and trouble == "stall":  # the worst moment: written, and not yet in place
            print("stalled", flush=True)
            time.sleep(900)


Location.writing = troubled
signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit it as ignored
main()
