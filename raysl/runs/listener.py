"""How a long command tells its caller what it is doing."""

from __future__ import annotations

import sys
from typing import Protocol


class Listener(Protocol):
    def say(self, line: str) -> None: ...

    def advance(self, unit: str, done: int, total: int, detail: str = "") -> None: ...


class Silent:
    def say(self, line: str) -> None:
        pass

    def advance(self, unit: str, done: int, total: int, detail: str = "") -> None:
        pass


class Printing:
    """The listener for ``verbose`` in Python."""

    def say(self, line: str) -> None:
        print(line, file=sys.stderr)

    def advance(self, unit: str, done: int, total: int, detail: str = "") -> None:
        self.say(f"{unit} {done}/{total}: {detail}")
