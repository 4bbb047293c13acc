"""Where a run's Ray comes from."""

from __future__ import annotations

from dataclasses import dataclass, field
from numbers import Integral

from raysl.core.errors import InputError

# The head's --system-config in the files under cluster/. A node that is cut off closes no
# connection, so a task there is retried only when a ping fails: by default after six minutes.
# Every node must know the shorter interval, or it hangs up on a caller that pings so often.
CLUSTER_SETTINGS = {
    "grpc_client_keepalive_time_ms": 10_000,
    "grpc_client_keepalive_timeout_ms": 20_000,  # as long as Ray's servers wait for their callers
    "health_check_period_ms": 1000,
    "health_check_timeout_ms": 3000,
}


@dataclass(frozen=True)
class RayOptions:
    """Run on Ray, and say which. Pass it as an estimator's ``backend``.

    Parameters
    ----------
    address : str, optional
        A cluster that this machine is a node of: ``"auto"`` or the head's ``"host:port"``.
        By default raysl uses the Ray that the program is attached to, or ``RAY_ADDRESS``,
        and otherwise starts a private one on loopback.
    cpus : int, optional
        The CPUs of the private Ray, by default all. On a cluster, the most to use at once.
    wait_seconds : float, default=1200
        How long to wait for a worker when a cluster has none.
    idle_seconds : float, default=10
        How long actors stay on a cluster for a next fit. They keep its nodes from scaling down.
    gpus : int, optional
        The most GPUs to embed on, by default those that Ray has. A cluster that has none is
        asked for them, which makes its autoscaler start some. With 0, tasks embed on CPUs.

    Examples
    --------
    >>> RayOptions(cpus=2)
    RayOptions(address=None, cpus=2)
    """

    address: str | None = None
    cpus: int | None = None
    wait_seconds: float = field(default=1200.0, repr=False)
    idle_seconds: float = field(default=10.0, repr=False)
    gpus: int | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        cpus = self.cpus
        if cpus is not None and (not isinstance(cpus, Integral) or cpus < 1):
            raise InputError(f"cpus must be a whole number, at least 1, not {cpus!r}.")
        if self.gpus is not None and (not isinstance(self.gpus, Integral) or self.gpus < 0):
            raise InputError(f"gpus must be a whole number, at least 0, not {self.gpus!r}.")
        if self.address is not None and not isinstance(self.address, str):
            raise InputError(f"address must be text such as 'auto', not {self.address!r}.")
