"""The paths of the inputs that `raysl submit` uploads with a job."""

import re

INPUTS = "inputs"  # an uploaded file keeps its whole path below this folder
_UPLOADS = re.compile(rf"/[^\s'\"]*/working_dir_files/[^/]+/{INPUTS}(?=/)")


def with_original_paths(text: str) -> str:
    """Uploaded copies go with their job, so what outlasts it names where they came from."""
    return _UPLOADS.sub("", text)
