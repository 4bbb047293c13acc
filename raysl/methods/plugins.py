"""Modules that define further methods, which the user has installed or named."""

from __future__ import annotations

import importlib
import os
from importlib import metadata

from raysl.core.errors import InputError


def import_plugins() -> None:
    installed = [entry.module for entry in metadata.entry_points(group="raysl.methods")]
    for module in [*installed, *os.environ.get("RAYSL_PLUGINS", "").replace(",", " ").split()]:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise InputError(f"Cannot import the plugin {module}: {error}") from error
