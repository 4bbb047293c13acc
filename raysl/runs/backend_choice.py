"""The backend that a command's flags, or a job's keys, ask for."""

from __future__ import annotations

from raysl.backends.options import RayOptions
from raysl.core.errors import InputError


def backend_choice(
    backend: str, address: str | None, cpus: int | None, gpus: int | None = None
) -> str | RayOptions:
    """An address, CPUs or GPUs mean Ray, except that "auto" needs none for one CPU."""
    if backend == "local" and address:
        raise InputError("--backend local runs in this process, so it takes no --address.")
    if gpus is not None:
        if backend == "local":
            raise InputError("--backend local runs in this process, so it takes no --gpus.")
        return RayOptions(address, cpus, gpus=gpus)
    if backend == "local" or (backend == "auto" and cpus == 1 and not address):
        return "local"
    return RayOptions(address, cpus) if address or cpus else backend
