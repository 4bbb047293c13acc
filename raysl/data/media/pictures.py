"""Images from paths, URIs or bytes. A broken image is the row's fault, a failing store is not."""

from __future__ import annotations

import base64
import errno
import hashlib
import io
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from raysl.core.errors import RayslWarning, RunError
from raysl.data.media.decoding import decode
from raysl.io.locations import Location, redact

MOST_BYTES = 2**28
# Any other error of a disk, such as EIO or ESTALE, says nothing about the file.
_OF_THE_FILE = {errno.EACCES, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.ENOTDIR}
_PATH = re.compile(rb"(/|\w+://)[^\0]{1,4096}")  # no image starts so

Cell = str | bytes | dict[str, Any] | None  # a dict is Hugging Face's struct of bytes and path


class _Broken(Exception):
    """The reason why an image cannot be read, which trying again would not change."""


def open_image(cell: Cell, side: int, warn: bool = True) -> Any:
    """Upright and in RGB, at least ``side`` pixels wide if the file is. None if it is broken."""
    if not (given := _content_or_path(cell)):
        return None
    try:
        return _decoded(given, side)
    except _Broken as reason:
        if warn:
            message = f"The image {_name(given)} cannot be read, so its row is skipped: {reason}."
            warnings.warn(message, RayslWarning, stacklevel=2)
        return None


def unreadable(column: Any) -> list[str | None]:
    """Why each cell is missing or cannot be decoded, or None. A failing store raises."""
    cells = column.to_pylist() if hasattr(column, "to_pylist") else column
    return [_reason(_content_or_path(cell)) for cell in cells]


def _reason(given: str | bytes | None) -> str | None:
    if not given:
        return "It has no image."
    try:
        _decoded(given, 1)
    except _Broken as reason:
        return f"The image {_name(given)} cannot be read: {reason}."
    return None


def _content_or_path(cell: Cell) -> str | bytes | None:
    given = (cell.get("bytes") or cell.get("path")) if isinstance(cell, dict) else cell
    if isinstance(given, bytes) and _PATH.fullmatch(given):  # stacked with a column of bytes
        return os.fsdecode(given)
    return None if isinstance(given, str) and given.isspace() else given


def _name(given: str | bytes) -> str:
    if isinstance(given, bytes):
        return f"of {len(given):,} bytes"
    return str(Location.of(given)) if "://" in given and "\0" not in given else given


def _decoded(given: str | bytes, side: int) -> Any:
    if isinstance(given, str):
        with _opened(given) as stream:
            given = bytes(stream.read())
    try:
        return decode(given, side)
    except (MemoryError, ImportError):
        raise
    except Exception as error:  # decoders raise whatever their libraries do
        is_foreign = "cannot identify" in str(error)
        reason = "it is no image in a supported format" if is_foreign else redact(error)
        raise _Broken(reason.rstrip(".")) from None


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    if "\0" in path:
        raise _Broken("it is not a path")
    file = Location.of(path)
    if file.is_local and os.path.exists(file.path) and not os.path.isfile(file.path):
        raise _Broken("it is not a regular file")
    system, inside = file.arrow()
    with file.reading_errors():
        try:
            with system.open_input_file(inside) as stream:
                if stream.size() > MOST_BYTES:
                    raise _Broken(f"it is past the limit of {MOST_BYTES:,} bytes")
                yield stream
        except FileNotFoundError:
            raise _Broken("it does not exist") from None
        except OSError as error:
            if not file.is_local:
                raise
            reason = os.strerror(error.errno).lower() if error.errno else str(error)
            if error.errno in _OF_THE_FILE:
                raise _Broken(reason) from None
            raise RunError(f"The disk failed to deliver {file}: {reason}. Try again.") from None


def identity(cell: Cell) -> bytes:
    """Changes when the content does, which a name, a size and a time need not."""
    given = _content_or_path(cell) or b""
    if isinstance(given, str):
        try:
            with _opened(given) as stream:
                # S3 derives this tag from the content, which spares a download.
                if "://" in given and (tag := stream.metadata().get("ETag")):
                    return os.fsencode(f"{_name(given)} {stream.size()} ") + bytes(tag)
                given = bytes(stream.read())
        except _Broken:
            return os.fsencode(f"broken {given!r}")
    return hashlib.sha256(given).digest()


def thumbnail(image: Any, side: int = 96) -> str | None:
    """A data URI of a small copy."""
    if image is None:
        return None
    scale, file = side / max(image.size), io.BytesIO()
    image.resize([max(1, round(scale * length)) for length in image.size]).save(file, "JPEG")
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
