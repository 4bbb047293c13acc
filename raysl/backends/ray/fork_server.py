"""A process that imports what workers need once, and forks an embedded Ray's workers.

Each would otherwise spend over a second on the same imports. It has run none of the user's code
and holds no connection to Ray, which makes forking it safe on Linux.
"""

from __future__ import annotations

import gc
import importlib
import marshal
import os
import signal
import socket
import subprocess
import sys

from raysl.backends.ray import launcher

WORKER = "ray._private.workers.default_worker"
SHARED = (
    WORKER,
    "ray._common.pydantic_compat",
    "pyarrow.compute",
    "pyarrow.json",
    "pyarrow.parquet",
    "raysl.backends.ray.worker",
    "raysl.learners.jit.compile",
)


def start(folder: str) -> tuple[subprocess.Popen[bytes], list[str]]:
    """The process, and the words to put before a worker's command."""
    address = os.path.join(folder, "nursery")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(address)
        server.listen(socket.SOMAXCONN)  # launchers queue here while it imports
        process = subprocess.Popen(
            # The flag is how the janitor knows it.
            [sys.executable, "-P", "-m", __name__, f"--socket={address}"],
            stdin=server.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,  # out of reach of Ctrl-C
        )
    return process, [sys.executable, "-I", "-S", launcher.__file__, address]


def _fork_on_request() -> tuple[list[str], dict[bytes, bytes]]:
    """Returns only in a child, with the arguments and environment of the worker it is to be."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    with socket.socket(fileno=os.dup(0)) as server, open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
        while True:
            with server.accept()[0] as request:
                if os.fork() == 0:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    os.setpgid(0, 0)  # Ray ends a worker's whole group with it
                    arguments, environment = marshal.loads(request.makefile("rb").read())
                    request.sendall(b"\n")
                    return arguments, environment


def _serve() -> None:
    gc.disable()
    for name in SHARED:
        importlib.import_module(name)
    gc.freeze()  # or each worker's collector would copy the pages that they share
    gc.enable()
    arguments, environment = _fork_on_request()
    os.environb.clear()
    os.environb.update(environment)
    if random := sys.modules.get("numpy.random"):
        random.seed()  # Python reseeds only its own generator in a child
    mode, worker = sys.modules[WORKER].initialize_default_worker(arguments)
    if mode == sys.modules["ray"].WORKER_MODE:
        worker.main_loop()
    while True:  # a worker that spills or restores objects does so on Ray's own threads
        signal.pause()


if __name__ == "__main__":
    _serve()
