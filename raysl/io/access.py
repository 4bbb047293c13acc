"""The credentials of stores whose files are named in rows, kept apart from those rows.

They live in the environment, like a store's usual variables, and reach Ray's workers with it.
"""

from __future__ import annotations

import functools
import json
import os

_GRANTS, _FORWARDED = "RAYSL_STORE_ACCESS", "RAYSL_FORWARD_ENV"


def grant(folder: str, root: str, query: str) -> None:
    """Files under ``folder``, a URI without credentials, open with this root and these options."""
    os.environ[_GRANTS] = json.dumps(_parsed(os.environ.get(_GRANTS)) | {folder: [root, query]})
    forwarded = [*filter(None, os.environ.get(_FORWARDED, "").split(",")), _GRANTS]
    os.environ[_FORWARDED] = ",".join(dict.fromkeys(forwarded))


def granted(file: str) -> list[str] | None:
    """The root and the options of the nearest folder above ``file`` that has any."""
    grants = _parsed(os.environ.get(_GRANTS))
    above = [folder for folder in grants if file.startswith(f"{folder}/")]
    return grants[max(above, key=len)] if above else None


@functools.lru_cache(maxsize=1)
def _parsed(text: str | None) -> dict[str, list[str]]:
    return dict(json.loads(text or "{}"))
