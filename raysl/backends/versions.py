"""Whether two Python environments would give the same model. It imports no library."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata

# A different release of one of these may change results. The rest need only be there.
NUMERICAL = ("numba", "numpy", "optuna", "pyarrow", "scikit-learn", "scipy")
OTHERS = (
    "chardet",
    "click",
    "filelock",
    "greenlet",
    "jinja2",
    "joblib",
    "llvmlite",
    "matplotlib",
    "pillow",
    "platformdirs",
    "requests",
    "sqlalchemy",
    "tblib",
    "psutil",
    "pydantic",
    "python-dateutil",
    "PyYAML",
    "rich",
    "threadpoolctl",
)
# The libraries of each extra, with those beneath them that make the vectors.
EXTRAS = {
    "delta": ("deltalake",),
    "embed": ("sentence-transformers", "timm", "torch", "transformers"),
    "excel": ("openpyxl",),
    "onnx": ("huggingface-hub", "onnxruntime", "tokenizers"),
    "postgres": ("psycopg2-binary",),
}
# Set in a job whose user has accepted other versions.
ANY_VERSIONS = "RAYSL_ANY_VERSIONS"

Versions = dict[str, str | None]


def installed() -> Versions:
    versions: Versions = {"Python": "{}.{}".format(*sys.version_info)}
    for name in (*NUMERICAL, *OTHERS):
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            versions[name] = None
    return versions


def pins(names: Iterable[str]) -> dict[str, str]:
    """The versions here of those that are installed. No index has a build such as ``+cpu``."""
    found = {}
    for name in names:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name).partition("+")[0]
    return found


def differences(wanted: Versions, found: Versions, strict: bool = True) -> list[str]:
    """Phrases such as "numpy 2.3.1 instead of 2.4.6". Unless ``strict``, only what is missing."""
    phrases = []
    for name, version in wanted.items():
        if version and not found.get(name):
            phrases.append(f"no {name}")
        elif version and strict and name not in OTHERS and found[name] != version:
            phrases.append(f"{name} {found[name]} instead of {version}")
    return phrases
