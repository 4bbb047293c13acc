"""The embedded Ray, seen from outside the program that starts it."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

PROGRAM = """
import json, os, signal, sys, threading, time
from importlib.metadata import version
if sys.argv[1] == "import ray first":
    import ray
from raysl.backends.open import open_backend
from raysl import RayOptions

class Member:
    def __call__(self):
        return self

def state():
    caught = [line for line in open("/proc/self/status") if line.startswith("SigCgt")]
    handled = int(caught[0].split()[1], 16) & (2**31 - 1)
    handled &= ~(1 << signal.SIGWINCH - 1)  # readline's, which Python 3.13's pdb imports
    return dict(os.environ), handled, signal.getsignal(signal.SIGTERM)

def start():
    with open_backend(RayOptions(cpus=1)) as backend:
        assert len(backend.fit([Member()] * 10)) == 10

before = state()
thread = threading.Thread(target=start)  # Ray must outlive the thread that asked for it
if version("ray").startswith("2.49"):  # whose signal handlers only the main thread can take back
    start()
thread.start()
thread.join()
assert state() == before
try:
    with open_backend(RayOptions(cpus=1)) as backend:
        assert isinstance(backend.fit([Member()])[0], Member)
        switches = backend.fit([lambda: {k: v for k, v in os.environ.items() if "RAY_" in k}])
        print(json.dumps(switches[0]), flush=True)
        backend.fit([lambda: time.sleep(600)])
except KeyboardInterrupt:
    pass
"""


def running(processes):
    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if runs(process)]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("ending", "opening"),
    [(signal.SIGINT, "import ray first"), (signal.SIGTERM, ""), (signal.SIGKILL, "")],
)
def test_it_keeps_to_itself_and_leaves_nothing(tmp_path, ending, opening):
    home = tmp_path / "home"
    home.mkdir()
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")}
    driver = subprocess.Popen(
        [sys.executable, "program.py", opening],
        cwd=tmp_path,
        env=environment | {"HOME": str(home)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        switches = json.loads(driver.stdout.readline() or pytest.fail(driver.stderr.read()))
        children = psutil.Process(driver.pid).children(recursive=True)
        commands = " ".join(word for child in children for word in child.cmdline())
        sockets = [c for p in (psutil.Process(driver.pid), *children) for c in p.net_connections()]
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if ending == signal.SIGINT else os.kill)(driver.pid, ending)
        assert driver.communicate(timeout=60) == ("", "")
    finally:
        driver.kill()

    assert switches["RAY_USAGE_STATS_ENABLED"] == "0"
    assert len(switches["RAY_AUTH_TOKEN"]) == 64
    assert switches["RAY_AUTH_TOKEN"] not in commands
    assert "dashboard.py" not in commands  # the process that would ask for cloud metadata
    addresses = {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    assert addresses
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}

    deadline = time.monotonic() + (0 if ending == signal.SIGINT else 20)
    while running(children) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not running(children)
    assert not Path(switches["RAY_TMPDIR"]).exists()
    assert not list(home.iterdir())
