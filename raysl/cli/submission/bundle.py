"""Decides which files go with a job, and packs them with its request."""

from __future__ import annotations

import json
import os
import secrets
import shlex
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from raysl.backends.versions import NUMERICAL, OTHERS
from raysl.cli.submission import extras
from raysl.cli.submission.columns import check_columns
from raysl.cli.submission.command_line import CommandLine
from raysl.cli.submission.request import FILE, Request
from raysl.core.errors import InputError
from raysl.data.labels import sheets
from raysl.io.listing import list_files
from raysl.io.locations import Location
from raysl.runs.job import PATHS, read_job
from raysl.runs.uploads import INPUTS
from raysl.runs.yaml_text import dump_yaml, parse_yaml
from raysl.storage.model import find_model_file

UPLOAD_BYTES = 95 * 2**20  # Ray's dashboard refuses 100 MiB
JOB_FILE = "job.yaml"
NO_PATHS = ("params", "read", "sweep")  # sections of a job file whose keys are the user's
# The parameters of commands that are paths.
WRITTEN = ("out", "run")
READ = (
    "model",
    "path",
    "labeled",
    "datasets",
    "test",
    "checked",
    "weak",
    "class_names",
    "exclude",
    "unlabeled",
    "sources",
)
MODELS = ("model", "path")  # a model file, or a run folder of which only that file is needed
_SHARE = "an object store such as s3://bucket/, or an absolute path that the cluster mounts"


class Bundle:
    def __init__(self, request: Request, say: Callable[[str], None]) -> None:
        self.request = request
        self._say = say
        self._files: dict[str, int] = {}
        self._records: dict[str, str] = {}  # by their names in the archive
        self._job = ""
        self._absolute: set[str] = set()  # paths written in full, which the cluster may share
        self._embeds, self._models = False, list[str]()

    def add_command(self, line: CommandLine, remote_out: bool) -> None:
        """Replace the command's paths, and its job file's, by those that the job will see."""
        self._absolute = _absolute_paths(line.values)
        self._embeds = bool(line.values.get("embed"))
        self._models = [path for name in MODELS for path in line.get(name)]
        if line.parameter("job_file"):
            check_columns(line.values)
            self._add_job(line)
        for name in READ:
            line.values[name] = [self._add_input(path, name in MODELS) for path in line.get(name)]
        for name in WRITTEN:
            for out in map(Location.of, line.get(name)):
                line.values[name] = out.uri
                if not remote_out:
                    self._check_output(out)
        if line.parameter("resume") and not line.values.get("overwrite"):
            line.values["resume"] = True
        self.request.arguments = line.words()

    def _add_job(self, line: CommandLine) -> None:
        """The job file travels as a copy with new paths, less what flags override."""
        file = line.values.get("job_file")
        job = read_job(file, {"out": line.values["out"]} if "out" in line.values else {})
        job.need("out")
        self._embeds |= bool(job.embed)
        self.request.out = line.values["out"] = job.out
        storage = str(line.values.get("storage") or job.sweep.get("storage") or "")
        if storage.startswith("sqlite:") and not storage.startswith("sqlite:////"):
            raise InputError(
                f"The study in {storage} would vanish with the job. Leave the storage out, to "
                "keep it in the run folder, or give a database server or an absolute path."
            )
        if file:
            self._absolute |= _absolute_paths(parse_yaml(Location.of(file).read_bytes(), file))
            kept = job.model_dump(exclude_unset=True, exclude={*PATHS} & line.values.keys())
            self._job = dump_yaml(self._with_inputs(kept))
            line.values["job_file"] = JOB_FILE

    def _with_inputs(self, value: Any, is_path: bool = False) -> Any:
        if isinstance(value, dict):
            return {
                key: item if key in NO_PATHS else self._with_inputs(item, key in PATHS)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._with_inputs(item, is_path) for item in value]
        return self._add_input(value) if is_path and isinstance(value, str) else value

    def _add_input(self, path: str, is_model: bool = False) -> str:
        source = Location.of(path)
        if not source.is_local:
            return path
        absolute = source.path in self._absolute
        try:
            files = list_files(find_model_file(source) if is_model else source)
        except InputError:
            if not absolute:
                raise
            return path  # it may exist on the cluster alone
        if (size := self._try_adding(files)) is None:
            if files and not is_model:
                self._add_sheet_records(files[0][0])
            return INPUTS + source.path
        problem = (
            f"{source} is too large to upload ({size / 2**20:,.0f} MiB, and a job takes "
            f"{UPLOAD_BYTES // 2**20} MiB in all)"
        )
        if not absolute:
            raise InputError(f"{problem}. Put it in {_SHARE}.")
        self._say(f"{problem}, so the cluster will read it at that path.")
        unseen = f"{problem}, and the cluster does not see it. Put it in {_SHARE}."
        self.request.expected[files[0][0].path] = unseen
        return path

    def _add_sheet_records(self, file: Location) -> None:
        """Add the records of how the rows of ``file`` were picked, where the job looks for them."""
        for record in sheets.records_near(file):
            name = record.name if record.parent == file.parent else sheets.SENT
            self._records[f"{INPUTS}{file.parent.path}/{name}"] = record.path

    def _try_adding(self, files: list[tuple[Location, int]]) -> int | None:
        """None if the files were added, or else their size."""
        for file, _ in files:
            if not os.path.isfile(file.path) or not os.access(file.path, os.R_OK):
                raise InputError(f"Cannot upload {file}: it is not a file that you can read.")
        added = self._files | {file.path: size for file, size in files}
        if sum(added.values()) > UPLOAD_BYTES:
            return sum(size for _, size in files)
        self._files = added
        return None

    def _check_output(self, out: Location) -> None:
        otherwise = "or pass --remote-out if you will fetch it some other way"
        if not out.is_local:
            try:
                out.exists()
            except InputError as error:
                raise InputError(
                    f"You could not fetch the results: {error}. Set the store's credentials here, "
                    f"{otherwise}."
                ) from None
            return
        folder = next(parent for parent in Path(out.path).parents if parent.is_dir())
        probe = folder / f".raysl-probe-{secrets.token_hex(8)}"
        hint = f"Give --out a URI or a disk that both machines mount, {otherwise}."
        try:
            probe.touch()
        except OSError:
            raise InputError(f"You could not fetch {out} afterwards. {hint}") from None
        self.request.probe = str(probe)
        self.request.expected[str(probe)] = (
            f"The cluster does not share this machine's {folder}, so {out} would be left on its "
            f"head node. {hint}"
        )

    def requirements(self, wheels: str | None) -> list[str]:
        """Lines for pip, which keeps what the cluster already has."""
        versions = self.request.versions
        lines = [f"{name}=={versions[name]}" for name in (*NUMERICAL, *OTHERS) if versions[name]]
        if wheels is None:
            return lines + extras.requirements(self._embeds, self._models)
        folder = Location.of(wheels)
        files = [(file, info.size) for file, info in folder.entries() if info.is_file]
        if not files and not os.path.isabs(wheels):
            raise InputError(f"There are no wheels in {folder}. Fill it with `pip download`.")
        where = folder.path
        if files and self._try_adding(files) is None:
            where = f"${{RAY_RUNTIME_ENV_CREATE_WORKING_DIR}}/{INPUTS}{where}"
        elif not os.path.isabs(wheels):
            raise InputError(
                f"{folder} is too large to upload. Keep only the wheels that the cluster lacks, "
                "or give an absolute path that every node mounts."
            )
        lines += extras.in_wheels([file.name for file, _ in files])
        return ["--no-index", f"--find-links {shlex.quote(where)}", *lines]

    def write(self, path: str) -> None:
        """An archive, unlike a folder, is uploaded whole, whatever .gitignore says."""
        options: dict[str, Any] = {"compresslevel": 1, "strict_timestamps": False}
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, **options) as archive:
            archive.writestr(FILE, json.dumps(asdict(self.request)))
            archive.writestr(JOB_FILE, self._job)
            for file in self._files:
                archive.write(file, INPUTS + file)
            for name, record in self._records.items():
                archive.write(record, name)

    def remove_probe(self) -> None:
        with suppress(OSError):
            os.remove(self.request.probe or "")


def _absolute_paths(value: Any) -> set[str]:
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return {path for item in items for path in _absolute_paths(item)}
    return {Location.of(value).path} if str(value).startswith(("/", "file://")) else set()
