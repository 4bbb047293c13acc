"""A practice cluster on this machine: a head without CPUs and some workers, on loopback only.

eval "$(python cluster/local.py start)"
raysl submit -- fit job.yaml
python cluster/local.py stop
"""

from __future__ import annotations

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import psutil

port_option = click.option("--port", default=8265, show_default=True, help="Of the Jobs API.")


def state_folder(port: int) -> Path:
    """It holds the token, so it must be this user's alone."""
    folder = Path(tempfile.gettempdir(), f"raysl-practice-{os.getuid()}-{port}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise click.ClickException(f"{folder} is open to other users. Remove it.")
    return folder


def server(folder: Path) -> psutil.Process | None:
    """The process that holds the cluster. Its start time rules out a reused process id."""
    try:
        pid, started = json.loads((folder / "process.json").read_text())
        process = psutil.Process(pid)
        alive = process.create_time() == started and process.status() != psutil.STATUS_ZOMBIE
    except (OSError, ValueError, psutil.Error):
        return None
    return process if alive else None


@click.group(help=__doc__.splitlines()[0])
def program() -> None:
    pass


@program.command()
@port_option
@click.option("--workers", default=2, show_default=True, type=click.IntRange(0))
@click.option("--cpus", default=1, show_default=True, type=click.IntRange(1), help="A worker's.")
def start(port: int, workers: int, cpus: int) -> None:
    """Start it, and print the shell lines that point raysl at it."""
    folder = state_folder(port)
    if not server(folder):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                raise click.ClickException(f"Port {port} is taken. Choose another with --port.")
        with open(folder / "log", "w") as log:
            process = subprocess.Popen(
                [sys.executable, __file__, "serve", *map(str, (port, workers, cpus))],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        assert process.stdout is not None
        if b"ready\n" not in iter(process.stdout.readline, b""):
            raise click.ClickException(f"It did not start:\n{(folder / 'log').read_text()}")
    click.echo(f"export RAY_API_SERVER_ADDRESS=http://127.0.0.1:{port}")
    click.echo(f"export RAY_AUTH_TOKEN_PATH={shlex.quote(str(folder / 'token'))}")
    click.echo("unset RAY_AUTH_TOKEN")
    click.echo(f"The Jobs API is at http://127.0.0.1:{port}.", err=True)


@program.command()
@port_option
def stop(port: int) -> None:
    """Stop it, and no other Ray."""
    folder = state_folder(port)
    if process := server(folder):
        process.terminate()
        while server(folder):
            psutil.wait_procs([process], timeout=0.2)
    for name in ("process.json", "token", "log"):
        (folder / name).unlink(missing_ok=True)
    folder.rmdir()
    click.echo("Stopped." if process else "It was not running.", err=True)


@program.command(hidden=True)
@click.argument("numbers", nargs=3, type=int)
def serve(numbers: tuple[int, int, int]) -> None:
    from raysl.backends.practice import PracticeCluster

    port, workers, cpus = numbers
    folder = state_folder(port)
    (folder / "process.json").write_text(json.dumps([os.getpid(), psutil.Process().create_time()]))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    cluster = PracticeCluster(jobs_port=port)
    try:
        for _ in range(workers):
            cluster.add_worker(cpus)
        (folder / "token").write_text(cluster.token)
        print("ready", flush=True)
        while True:
            signal.pause()
    finally:
        cluster.stop()


if __name__ == "__main__":
    program()
