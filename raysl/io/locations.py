"""Local paths and URIs behind one interface, with atomic writes and no credentials on show."""

from __future__ import annotations

import errno
import functools
import os
import re
import secrets
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import quote, unquote

from raysl.core.errors import InputError, RunError
from raysl.io import access

if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.fs

# A secret key may hold a slash, so a password runs up to the "@", unless it is a port.
_USER = r"[^/@:\s]*(?::(?!\d+/)[^@\s]*)?@"
# "?" starts the options only before "name=", which leaves it free to be a wildcard.
_URI = re.compile(
    rf"(?P<scheme>[A-Za-z][\w+.-]+)://(?P<user>{_USER})?(?P<host>[^/?]*)"
    r"(?P<path>.*?)(?:\?(?P<query>\w+=.*))?",
    re.DOTALL,
)
_URI_IN_TEXT = re.compile(rf"([A-Za-z][\w+.-]+://)({_USER})?([^\s\"'?]*)(?:\?([^\s\"']*))?")
_SECRET_OPTION = re.compile(r"[\w-]*(secret|passw|pwd|token|key|sig|credential|odbc_)[\w-]*=", re.I)
_PARTIAL = re.compile(r"\.(.+)\.[0-9a-f]{8}\.partial")
S3_RETRIES = 13  # each wait doubles, from 25 ms: over three minutes in all
GCS_RETRY_SECONDS, PROBE_RETRY_SECONDS, PROBE_SECONDS = 180, 3, 15
_STORE_ERROR = re.compile(r"AWS Error|google::cloud::Status|Azure Error")


def redact(text: object) -> str:
    """``text`` with the credentials taken out of its URIs, which stay usable otherwise."""

    def clean(match: re.Match[str]) -> str:
        scheme, user, rest, query = match.groups()
        # In abfs://container@account, what precedes the "@" is part of the address.
        if not (user and scheme.startswith("abfs") and ":" not in user):
            user = ""
        kept = _public_options(query or "")
        return scheme + user + rest + (f"?{kept}" if kept else "")

    return _URI_IN_TEXT.sub(clean, str(text))


def _public_options(query: str) -> str:
    return "&".join(option for option in query.split("&") if not _SECRET_OPTION.match(option))


def partial_of(name: str) -> str | None:
    """The file that ``name`` was to become, if a killed `Location.writing` left it behind."""
    match = _PARTIAL.fullmatch(name)
    return match[1] if match else None


@functools.lru_cache(maxsize=64)
def _connect(root: str, query: str) -> tuple[pyarrow.fs.FileSystem, str]:
    """One client a store and process, and the prefix that its paths carry (the bucket)."""
    from pyarrow import fs

    if not root:
        return fs.LocalFileSystem(), ""
    try:
        system, prefix = fs.FileSystem.from_uri(f"{root}/" + (f"?{query}" if query else ""))
    except (OSError, ValueError, ImportError, NotImplementedError) as error:
        raise InputError(redact(f"Cannot reach {root} ({error}).")) from None
    if system.type_name == "s3":
        system = _patient(system, root, prefix)
    elif system.type_name == "gcs":
        system = _patient_gcs(f"{root}/?{query}", root, prefix)
    return system, prefix.rstrip("/")


def _patient(system: pyarrow.fs.FileSystem, root: str, bucket: str) -> pyarrow.fs.FileSystem:
    """A client that retries through throttling, but fails in seconds on a wrong address."""
    from pyarrow import fs

    try:
        system.get_file_info(bucket)
    except OSError as error:
        if "NETWORK_CONNECTION" in str(error):
            raise InputError(redact(f"Cannot reach {root} ({error}).")) from None
    (options,) = system.__reduce__()[1]  # from_uri takes no strategy
    strategy = fs.AwsDefaultS3RetryStrategy(max_attempts=S3_RETRIES)
    return fs.S3FileSystem(**options | {"retry_strategy": strategy})


def _patient_gcs(uri: str, root: str, bucket: str) -> pyarrow.fs.FileSystem:
    """As `_patient`. Left to itself, this client tries a dead address for 15 minutes."""
    from pyarrow import fs

    def client(seconds: int) -> pyarrow.fs.FileSystem:
        if "retry_limit_seconds=" in uri:
            return fs.FileSystem.from_uri(uri)[0]
        joint = "" if uri.endswith("?") else "&"
        return fs.FileSystem.from_uri(f"{uri}{joint}retry_limit_seconds={seconds}")[0]

    def probe() -> None:
        try:
            client(PROBE_RETRY_SECONDS).get_file_info(bucket)
        except OSError as error:
            answers.append(str(error))
        else:
            answers.append("")

    answers: list[str] = []
    # In a thread, since the client has no setting that limits the wait for one answer.
    (thread := threading.Thread(target=probe, daemon=True)).start()
    thread.join(PROBE_SECONDS)
    if not answers or "CURL error" in answers[0]:
        reason = answers[0] if answers else f"no answer in {PROBE_SECONDS} seconds"
        raise InputError(redact(f"Cannot reach {root} ({reason})."))
    return client(GCS_RETRY_SECONDS)


def blame_store(error: BaseException, file: object) -> None:
    """Raise if ``error`` came from an object store, and so says nothing of the file's content."""
    if isinstance(error, OSError) and _STORE_ERROR.search(str(error)):
        if _WRONG_URI.search(str(error)):
            raise InputError(f"Cannot read {file}: {_reason(error)}.") from None
        raise RunError(
            f"The store kept failing to deliver {file}: {_reason(error)}. Try again, with --resume."
        ) from None


@dataclass(frozen=True, repr=False)
class Location:
    """A file or folder: an absolute local path, or a path in a store that pyarrow can reach."""

    path: str
    root: str = ""  # "s3://key:secret@bucket", or empty for a local path
    query: str = ""  # the store's options, such as "region=eu-west-1"

    @staticmethod
    def of(source: str | os.PathLike[str] | Location) -> Location:
        if isinstance(source, Location):
            return source
        text = os.fspath(source)
        if not text or "\0" in text:
            raise InputError(f"{text!r} is not a path.")
        uri = _URI.fullmatch(text)
        if not uri:
            return Location(os.path.abspath(os.path.expanduser(text)))
        if uri["scheme"] == "file":
            return Location(os.path.abspath(unquote(uri["path"])))
        user = quote(uri["user"] or "", safe=":@%")
        root = f"{uri['scheme']}://{user}{uri['host']}"
        return Location(uri["path"].rstrip("/"), root, uri["query"] or "")

    @property
    def is_local(self) -> bool:
        return not self.root

    @property
    def uri(self) -> str:
        """What `of` takes back, credentials included: never show it or write it down."""
        return self.root + self.path + (f"?{self.query}" if self.query else "")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        path = self.path.rpartition("/")[0] or ("" if self.root else "/")
        return Location(path, self.root, self.query)

    def __truediv__(self, name: str) -> Location:
        return Location(f"{self.path.rstrip('/')}/{name}", self.root, self.query)

    def cells(self, paths: Iterable[str]) -> list[str]:
        """Files below this folder as text without credentials, which this program can open."""
        folder, options = str(self).rstrip("/"), _public_options(self.query)
        if self._has_credentials:
            access.grant(folder, self.root, self.query)
        ending = f"?{options}" if options else ""
        if self.is_local:
            return [os.path.normpath(os.path.join(self.path, path)) for path in paths]
        return [f"{folder}/{path}{ending}" for path in paths]

    @property
    def _has_credentials(self) -> bool:
        return redact(self.root) != self.root or _public_options(self.query) != self.query

    def __str__(self) -> str:
        return redact(self.root) + self.path

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    def arrow(self) -> tuple[pyarrow.fs.FileSystem, str]:
        """The file system and the path within it."""
        root, query = self.root, self.query
        granted = access.granted(str(self)) if root and not self._has_credentials else None
        if granted and _public_options(granted[1]) == query:
            root, query = granted
        system, prefix = _connect(root, query)
        return system, prefix + self.path

    def info(self) -> pyarrow.fs.FileInfo:
        system, path = self.arrow()
        with self.reading_errors():
            return system.get_file_info(path)

    def exists(self) -> bool:
        return os.path.exists(self.path) if self.is_local else self.info().type.name != "NotFound"

    def is_dir(self) -> bool:
        return os.path.isdir(self.path) if self.is_local else self.info().type.name == "Directory"

    def entries(self, recursive: bool = False) -> list[tuple[Location, pyarrow.fs.FileInfo]]:
        """What this folder holds, by path. A missing folder holds nothing."""
        from pyarrow.fs import FileSelector

        system, path = self.arrow()
        with self.reading_errors():
            found = system.get_file_info(FileSelector(path, True, recursive))
        named = {info.path[len(path) :].strip("/"): info for info in found}
        return [(self / name, named[name]) for name in sorted(named)]

    def open_input(self) -> pa.NativeFile:
        """The file, seekable, with no decompression."""
        system, path = self.arrow()
        with self.reading_errors():
            return system.open_input_file(path)

    def read_bytes(self) -> bytes:
        with (
            self.reading_errors(),
            open(self.path, "rb") if self.is_local else self.open_input() as file,
        ):
            return bytes(file.read())

    def write_bytes(self, data: bytes | pa.Buffer) -> None:
        with self.writing() as file:
            file.write(data)

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        """A seekable file that takes this place once whole. On any error the old one stays."""
        with self.writing_errors():
            if self.is_local:
                os.makedirs(self.parent.path, exist_ok=True)
                partial = (self.parent / f".{self.name[:200]}.{secrets.token_hex(4)}.partial").path
            else:
                partial = os.path.join(tempfile.gettempdir(), f"raysl-{secrets.token_hex(8)}")
            mode = 0o666 if self.is_local else 0o600
            try:
                with open(partial, "x+b", opener=lambda p, flags: os.open(p, flags, mode)) as file:
                    yield file
                    if not file.closed:
                        file.flush()
                if self.is_local:
                    _sync(partial)
                    os.replace(partial, self.path)
                else:
                    self.upload(partial)
            finally:
                with suppress(OSError):
                    os.unlink(partial)

    def upload(self, local: str | os.PathLike[str]) -> None:
        """Copy a local file here. An object store shows the copy only once it is whole."""
        if self.is_local:
            with open(local, "rb") as source, self.writing() as file:
                shutil.copyfileobj(source, file)
            return
        from pyarrow import fs

        system, path = self.arrow()
        with self.writing_errors():
            if system.type_name not in ("s3", "gcs"):  # these two have no real folders
                system.create_dir(self.parent.arrow()[1])
            # One native call, so that no signal can close, and thereby publish, half a file.
            fs.copy_files(
                os.path.abspath(local),
                path,
                source_filesystem=fs.LocalFileSystem(),
                destination_filesystem=system,
            )

    def move(self, to: Location) -> None:
        """Rename this file within its disk or store."""
        with to.writing_errors():
            system, path = self.arrow()
            system.move(path, to.arrow()[1])

    def delete(self) -> None:
        """Remove this file, if it is there."""
        with self.writing_errors(), suppress(FileNotFoundError):
            if self.is_local:
                os.unlink(self.path)
            else:
                system, path = self.arrow()
                system.delete_file(path)

    @contextmanager
    def reading_errors(self) -> Iterator[None]:
        """Report a failure to read under this file's name."""
        try:
            yield
        except FileNotFoundError:
            raise InputError(f"{self} does not exist.") from None
        except OSError as error:
            if re.search("SLOW_DOWN|UNAVAILABLE|INTERNAL_FAILURE|status 5|NETWORK_", str(error)):
                blame_store(error, self)
            raise InputError(f"Cannot read {self}: {_reason(error)}.") from None

    @contextmanager
    def writing_errors(self) -> Iterator[None]:
        """Report a failure to write: a wrong path is the user's input, a full disk is not."""
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                disk = "the disk" if self.is_local else f"the disk of {tempfile.gettempdir()}"
                raise RunError(
                    f"Cannot write {self}: {disk} is full ({_reason(error)}). "
                    "What was saved before is intact: free some space and resume."
                ) from None
            is_wrong = error.errno in _WRONG_PATH or _WRONG_URI.search(str(error))
            kind = InputError if is_wrong else RunError
            raise kind(f"Cannot write {self}: {_reason(error)}.") from None


_WRONG_URI = re.compile("NO_SUCH_BUCKET|ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT")
_WRONG_PATH = {
    errno.EACCES,
    errno.EEXIST,
    errno.EISDIR,
    errno.ENAMETOOLONG,
    errno.ENOENT,
    errno.ENOTDIR,
    errno.EPERM,
    errno.EROFS,
}


def _reason(error: Any) -> str:
    return os.strerror(error.errno).lower() if error.errno else redact(error).rstrip(". \n")


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
