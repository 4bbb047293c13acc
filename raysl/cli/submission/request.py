"""What a job is told. It travels as a file, so that no shell reads it and no log shows it."""

from __future__ import annotations

from dataclasses import dataclass, field

from raysl.backends.versions import Versions

FILE = "request.json"


@dataclass
class Request:
    versions: Versions
    any_versions: bool
    environment: dict[str, str]
    arguments: list[str] = field(default_factory=list)
    out: str | None = None
    fetch: str | None = None  # an output to send back, in place of a command to run
    # Paths that the job's node must see, each with what to say if it does not.
    expected: dict[str, str] = field(default_factory=dict)
    probe: str | None = None  # a file beside a local ``out``, which proves that the disk is shared
