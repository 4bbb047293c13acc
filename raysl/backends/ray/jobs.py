"""Ray's Jobs API, with errors that say what to do."""

from __future__ import annotations

import logging
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import requests
from ray.job_submission import JobDetails, JobSubmissionClient

from raysl.backends.ray import embedded
from raysl.backends.ray.session import PACKAGE, TOKEN_HINT, AuthenticationError, reread_token
from raysl.backends.threads import swap_environment
from raysl.core.errors import InputError, RunError
from raysl.io.locations import redact

POLL_SECONDS = 1.0
OUTAGE_SECONDS = 60.0  # how long a followed job's cluster may stay silent
STOP_SECONDS = 120  # between SIGTERM and SIGKILL; Ray's own 3 may not cover a checkpoint
_RAY_LOG_LINES = re.compile(r"^(Running entrypoint for job |.*Runtime env is setting up).*\n", re.M)


class _Client(JobSubmissionClient):
    def _do_request(self, method: str, endpoint: str, **options: Any) -> Any:
        patience = 600 if method == "PUT" else 30  # Ray would wait for ever
        return super()._do_request(method, endpoint, **{"timeout": (10, patience)} | options)


class Jobs:
    """The jobs of the cluster whose dashboard is at ``address``."""

    def __init__(self, address: str) -> None:
        if "://" not in address:
            address = f"http://{address}"
        self.address = redact(address)
        if not address.startswith(("http://", "https://")):
            raise InputError(f"Give the dashboard's address, http://HEAD:8265, not {self.address}")
        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.WARNING)
        logging.getLogger("ray._private.runtime_env.packaging").setLevel(logging.ERROR)
        reread_token()
        try:
            self._has_token = embedded.has_token()
        except AuthenticationError as error:
            raise InputError(f"Cannot read the cluster's token: {error}") from None
        # Ray lets these variables override an address that was given.
        before = swap_environment({"RAY_ADDRESS": None, "RAY_API_SERVER_ADDRESS": None})
        try:
            with self._errors():
                # With no token, let the cluster say whether it wants one.
                headers = None if self._has_token else {"authorization": ""}
                self._client = _Client(address, headers=headers)
        except (RunError, KeyError) as error:
            raise InputError(f"{self.address} is not a Ray dashboard ({error})") from None
        finally:
            swap_environment(before)

    @contextmanager
    def _errors(self, job: str = "") -> Iterator[None]:
        try:
            yield
        except AuthenticationError:
            problem = "refused the token" if self._has_token else "needs a token, and none is set"
            raise InputError(f"The cluster at {self.address} {problem}. {TOKEN_HINT}") from None
        except (ConnectionError, requests.ConnectionError, requests.Timeout):
            raise Unreachable(
                f"No Ray dashboard answers at {self.address}. Check the address (the port is "
                "usually 8265, not 6379), and that the tunnel is open: `kubectl port-forward` "
                "or `ray dashboard`."
            ) from None
        except (RuntimeError, requests.RequestException) as error:
            if job and "status code 404" in str(error):
                raise InputError(f"The cluster at {self.address} has no job {job!r}.") from None
            raise RunError(redact(error)) from None

    def submit(
        self, job: str, module: str, archive: str, requirements: list[str], about: dict[str, str]
    ) -> None:
        """Run ``python -m module`` in the unpacked ``archive``, with this copy of raysl."""
        environment = {
            "working_dir": archive,
            "py_modules": [str(PACKAGE)],
            "excludes": ["__pycache__"],
            "env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": str(STOP_SECONDS)},
        }
        with self._errors():
            self._client.submit_job(
                submission_id=job,
                metadata=about,
                entrypoint=f"exec python -P -m {module}",
                runtime_env=environment | ({"pip": requirements} if requirements else {}),
            )

    def all(self) -> list[JobDetails]:
        """The submitted jobs, the oldest first."""
        with self._errors():
            found = [job for job in self._client.list_jobs() if job.submission_id]
        return sorted(found, key=lambda job: job.start_time or 0)

    def delete(self, job: str) -> None:
        with self._errors(job):
            self._client.delete_job(job)

    def info(self, job: str) -> JobDetails:
        with self._errors(job):
            return self._client.get_job_info(job)

    def logs(self, job: str) -> str:
        with self._errors(job):
            return redact(_RAY_LOG_LINES.sub("", self._client.get_job_logs(job)))

    def stop(self, job: str) -> bool:
        """Whether it was running. It then has `STOP_SECONDS` to save its state."""
        with self._errors(job):
            return bool(self._client.stop_job(job))

    def follow(self, job: str, show: Callable[[str], None] | None = None) -> JobDetails:
        """Wait for the job's end, showing its log. Polling outlasts a tunnel that drops."""
        shown, heard = 0, time.monotonic()
        while True:
            try:
                info = self.info(job)
                text = self.logs(job) if show else ""
                heard = time.monotonic()
            except Unreachable:
                if time.monotonic() > heard + OUTAGE_SECONDS:
                    raise RunError(f"Lost {self.address}. Job {job} may still run.") from None
            else:
                ended = info.status.is_terminal()
                end = len(text) if ended else text.rfind("\n") + 1  # whole lines only
                if show and end > shown:
                    show(text[shown:end])
                    shown = end
                if ended:
                    return info
            time.sleep(POLL_SECONDS)


class Unreachable(InputError):
    """Nothing answers at the address."""


def default_address() -> str | None:
    addresses = (os.environ.get(name, "") for name in ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"))
    return next((address for address in addresses if address.startswith("http")), None)
