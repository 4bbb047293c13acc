"""Job files: everything that one command needs, from a YAML file and the flags that override it."""

from __future__ import annotations

import os
import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from raysl.backends.options import RayOptions
from raysl.core.errors import InputError, suggest
from raysl.core.limits import check_limit
from raysl.io.listing import list_parts
from raysl.io.locations import Location, redact
from raysl.runs.backend_choice import backend_choice
from raysl.runs.yaml_text import dump_yaml, parse_yaml

FORMAT = 1
PATHS = (
    "labeled",
    "unlabeled",
    "test",
    "out",
    "datasets",
    "validation",
    "checked",
    "weak",
    "class_names",
)
SECTIONS = ("params", "read", "evaluate", "sweep", "prune")  # merged key by key
M = TypeVar("M", bound=BaseModel)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (match := re.fullmatch(r"\s*(\d*\.?\d+)\s*([smhd]?)\s*", value)):
        raise ValueError("write seconds, or a time such as 90s, 15m or 2h")
    return float(match[1]) * {"m": 60, "h": 3600, "d": 86400}.get(match[2], 1)


Paths = Annotated[list[str], BeforeValidator(_listed)]
Seconds = Annotated[float, BeforeValidator(_seconds), Field(ge=0)]


class Settings(BaseModel):
    """A part of a job file. Unknown keys are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Job(Settings):
    version: int = FORMAT
    labeled: Paths = []
    unlabeled: Paths = []
    weak: Paths = []
    class_names: str | None = None
    test: str | None = None
    target: str | None = None
    id: str | None = None
    drop: Paths = []
    task: Literal["classification", "regression", "multilabel"] | None = None
    missing_label: str | None = None
    read: dict[str, Any] = {}
    text: Paths = []
    image: Paths = []
    image_shape: str | list[int] | None = None
    embed: str | None = None
    group: str | None = None
    time: str | None = None
    prior: str | None = None
    method: str = "auto"
    params: dict[str, Any] = {}
    metric: str | None = None
    positive: Annotated[str, BeforeValidator(str)] | None = None
    seed: int = Field(0, ge=0, lt=2**32)
    backend: Literal["auto", "local", "ray"] = "auto"
    address: str | None = None
    cpus: int | None = Field(None, ge=1)
    gpus: int | None = Field(None, ge=0)
    time_limit: Seconds | None = None
    stop_after: int | None = Field(None, ge=0)  # the rounds that a time limit left a run
    out: str | None = None
    # Checked, with `parse_settings`, by the commands that use them.
    evaluate: dict[str, Any] = {}
    sweep: dict[str, Any] = {}
    prune: dict[str, Any] = {}

    def need(self, *names: str) -> None:
        optional = ["labeled"] * self.has_weak_labels + ["target"] * self._has_names_alone
        for name in (each for each in names if each not in optional):
            if not (getattr(self, name) or (name == "target" and self._is_of_images())):
                raise InputError(f"Give --{name}, or `{name}:` in a job file.")

    @property
    def has_weak_labels(self) -> bool:
        return bool(self.weak or self.class_names)

    @property
    def _has_names_alone(self) -> bool:
        return bool(self.class_names) and not (self.labeled or self.weak or self.test)

    def need_true_labels(self, command: str) -> None:
        if self.has_weak_labels and not self.labeled:
            raise InputError(
                f"Only true labels validate, so {command} needs --labeled. `raysl sample` picks "
                "rows to label."
            )

    def _is_of_images(self) -> bool:
        """Subfolders name the classes, so there is no target to name."""
        files = self.labeled or self.weak
        return bool(files) and list_parts(Location.of(files[0]))[0].of_images

    def changed(self, **changes: Any) -> Job:
        return self.model_copy(update=changes)

    def backend_choice(self) -> str | RayOptions:
        return backend_choice(self.backend, self.address, self.cpus, self.gpus)

    def as_yaml(self) -> str:
        """The job as a file that repeats it, less any credentials."""
        given = self.model_dump(exclude_defaults=True)
        always = {"version": FORMAT, "method": self.method, "seed": self.seed}
        values: dict[str, Any] = {
            k: (given | always)[k] for k in Job.model_fields if k in given | always
        }
        for name in ("labeled", "unlabeled"):
            if len(values.get(name, ())) == 1:
                values[name] = values[name][0]
        return dump_yaml(redacted(values))


def redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def read_job(path: str | None, flags: dict[str, Any] | None = None) -> Job:
    """A file's paths are relative to the file, and those in ``flags`` to the working folder."""
    values: dict[str, Any] = {}
    if path is not None:
        file = Location.of(path)
        if not file.exists() or file.is_dir():
            raise InputError(f"There is no job file at {file}.")
        check_limit("job_bytes", file.info().size or 0, file)
        values = parse_yaml(file.read_bytes(), file)
        if not isinstance(values, dict):
            raise InputError(
                f"{file} is not a job file, which holds lines like `target: species`. "
                "Data goes after --labeled."
            )
        if isinstance(version := values.get("version"), int) and version > FORMAT:
            raise InputError(
                f"{file} has job format {version}, and this raysl reads up to {FORMAT}. "
                "Upgrade raysl."
            )
        values = _anchored({k: v for k, v in values.items() if v is not None}, file.parent)
    for name, value in _anchored(flags or {}, Location.of(os.getcwd())).items():
        merge = name in SECTIONS and isinstance(values.get(name), dict)
        values[name] = values[name] | value if merge else value
    return parse_settings(Job, values, redact(path) if path else "the job")


def _anchored(values: dict[str, Any], folder: Location) -> dict[str, Any]:
    def anchor(path: Any) -> Any:
        if isinstance(path, list | tuple):
            return [anchor(item) for item in path]
        if isinstance(path, dict):
            return _anchored(path, folder)
        if not isinstance(path, str) or not path or "://" in path:
            return path
        path = os.path.expanduser(path)
        if folder.is_local or os.path.isabs(path):
            return os.path.normpath(os.path.join(folder.path, path))
        return (folder / path).uri

    holds_paths = (*PATHS, "evaluate", "prune")
    if (
        isinstance(model := values.get("embed"), str)
        and folder.is_local
        and any(os.path.isdir(anchor(path)) for path in (model, model.rpartition(":")[0]))
    ):
        values = values | {"embed": anchor(model)}
    return {name: anchor(value) if name in holds_paths else value for name, value in values.items()}


def parse_settings(model: type[M], values: Any, where: str) -> M:
    """Validate ``values``, with one message for the first fault."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        name = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            hint = suggest(name, model.model_fields)
            raise InputError(f"In {where}, {name!r} is not a setting. {hint}") from None
        cause = fault["msg"].removeprefix("Value error, ")
        given = "" if fault["type"] == "missing" else f" cannot be {redacted(fault['input'])!r}"
        subject = f", {name}{given}" if name else ""
        raise InputError(f"In {where}{subject}: {cause[0].lower()}{cause[1:]}.") from None
