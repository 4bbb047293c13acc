"""A script that a raylet runs in place of a new worker, and that has `nursery` fork one.

    python launcher.py SOCKET WORKER_COMMAND...

It runs the command itself if the nursery is gone, or the worker needs a runtime environment.
"""

import marshal
import os
import socket
import sys


def forked(address: str, arguments: list[str]) -> bool:
    try:
        with socket.socket(socket.AF_UNIX) as fork_server:
            fork_server.connect(address)
            fork_server.sendall(marshal.dumps((arguments, dict(os.environb))))
            fork_server.shutdown(socket.SHUT_WR)
            return bool(fork_server.recv(1))
    except OSError:
        return False


if __name__ == "__main__":
    address, *command = sys.argv[1:]
    plain = not any(word.startswith("--serialized-runtime-env-context") for word in command)
    # The flags are the worker's, but for the one that is meant for Ray's own set-up script.
    flags = [word for word in command if word.startswith("--") and word != "--language=PYTHON"]
    if not (plain and forked(address, flags)):
        os.execv(command[0], command)
