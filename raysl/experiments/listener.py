"""How a long command tells its caller what it is doing."""

from __future__ import annotations

from typing import Protocol


class Listener(Protocol):
    def say(self, line: str) -> None: ...

    def advance(self, unit: str, done: int, total: int, detail: str = "") -> None: ...


class Silent:
    def say(self, line: str) -> None:
        pass

    def advance(self, unit: str, done: int, total: int, detail: str = "") -> None:
        pass
