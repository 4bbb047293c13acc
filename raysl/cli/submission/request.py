"""What a job is told. It travels as a file, so that no shell reads it and no log shows it."""

from __future__ import annotations

from dataclasses import dataclass, field

from raysl.backends.versions import Versions

FILE = "request.json"
INPUTS = "inputs"  # an uploaded file keeps its whole path below this folder


@dataclass
class Request:
    versions: Versions
    any_versions: bool
    environment: dict[str, str]
    arguments: list[str] = field(default_factory=list)
    out: str | None = None
    # Paths that the job's node must see, each with what to say if it does not.
    expected: dict[str, str] = field(default_factory=dict)
    probe: str | None = None  # a file beside a local ``out``, which proves that the disk is shared
