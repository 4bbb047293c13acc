"""An output on its way back from a cluster. The Jobs API has only logs, so it goes as text."""

from __future__ import annotations

import base64
import filecmp
import io
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from raysl.core.errors import InputError, RunError
from raysl.io.locations import Location, partial_of

MOST_BYTES = 256 * 2**20
MARK = "raysl-archive "


def files_of(out: Location) -> dict[str, tuple[Location, int]]:
    """A folder's files, or one file, by relative name and with their sizes."""
    if not out.exists():
        raise InputError(f"{out} does not exist.")
    if not out.is_dir():
        return {out.name: (out, out.info().size)}
    return {
        file.path[len(out.path) + 1 :]: (file, info.size)
        for file, info in out.entries(recursive=True)
        if info.is_file and not partial_of(file.name)
    }


def send(out: str) -> int:
    """Print the files as an archive, and return the exit status."""
    try:
        files = files_of(Location.of(out))
        if (size := sum(size for _, size in files.values())) > MOST_BYTES:
            raise InputError(
                f"{out} holds {size / 2**20:,.0f} MiB, and the cluster sends at most "
                f"{MOST_BYTES // 2**20}. Copy it from the head node, or write to an object store."
            )
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, (file, _) in files.items():
                archive.writestr(name, file.read_bytes())
    except InputError as error:
        print(f"Error: on the cluster, {error}", file=sys.stderr)
        return 2
    for line in base64.encodebytes(packed.getvalue()).decode().splitlines():
        print(MARK + line)
    return 0


def unpack(log: str, folder: Path) -> None:
    lines = (line.removeprefix(MARK) for line in log.splitlines() if line.startswith(MARK))
    try:
        zipfile.ZipFile(io.BytesIO(base64.b64decode("".join(lines)))).extractall(folder)
    except (zipfile.BadZipFile, ValueError) as error:
        raise RunError(f"The cluster's answer arrived incomplete ({error}). Try again.") from None


def copy(out: Location, folder: Path) -> None:
    for name, (file, _) in files_of(out).items():
        with file.open_input() as source, file.reading_errors():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as target:
                shutil.copyfileobj(source, target, 2**24)


def receive(folder: Path, fill: Callable[[Path], None], keep: bool = False) -> int | None:
    """``folder`` is touched only once ``fill`` has brought everything. Returns the count of files.

    With ``keep`` it is only compared, and None means that it holds anything else.
    """
    with Location.of(folder).writing_errors():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".raysl-", dir=folder.parent) as scratch:
            (new := Path(scratch, "new")).mkdir()
            fill(new)
            names = _names(new)
            if keep:
                same = filecmp.cmpfiles(new, folder, names, shallow=False)[0]
                return len(names) if names == same == _names(folder) else None
            if not folder.exists():
                new.rename(folder)
                return len(names)
            for name in names:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                os.replace(new / name, folder / name)
            return len(names)


def _names(folder: Path) -> list[str]:
    return sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())
