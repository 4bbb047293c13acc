"""Where a campaign's trials are kept: an Optuna study with one writer.

A trial is written once it has ended, in one journal line or one transaction, so no way of
stopping a campaign leaves a trial running.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial

from raysl.core.errors import InputError, RunError
from raysl.io.locations import redact
from raysl.runs.run_folder import RunFolder
from raysl.storage.checkpoint import refuse_changes
from raysl.workflows.evaluate.fold_cache import cut_torn_line
from raysl.workflows.sweep.policy import SweepSettings, quiet_optuna

JOURNAL_FILE = "study.journal"
FORMAT = 2
CONNECT_SECONDS = 10


class _NoLock:
    """The run folder has a lock already, and Optuna's would outlive a killed process."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


class Store:
    """A study in a database, in the run's journal, or with neither in memory."""

    def __init__(
        self, settings: SweepSettings, run: RunFolder | None, identity: dict[str, str], mode: str
    ) -> None:
        """``mode`` is "resume", "overwrite" or "new"."""
        name = self._locate(settings, run)
        record = {"format": FORMAT, "out": run and str(run), "identity": identity}
        with self._errors(InputError), quiet_optuna():
            self.study = self._open(self._storage(run), name, record, mode)
            self.trials: list[FrozenTrial] = self.study.get_trials()
        for trial in self.trials:
            if "fold_scores" not in trial.user_attrs:
                raise InputError(
                    f"Trial {trial.number} of the study {name!r} was not written by raysl, so "
                    "the campaign cannot go on there. Resume it under another --study."
                )

    def _locate(self, settings: SweepSettings, run: RunFolder | None) -> str:
        """Returns the study's name."""
        self._url = settings.storage
        self.where = redact(self._url) if self._url else str(run / JOURNAL_FILE) if run else None
        # A journal holds one study, whose name must survive a move of its folder.
        return settings.study or (run.location.name if run and self._url else "raysl")

    @classmethod
    def as_begun(cls, settings: SweepSettings, run: RunFolder | None) -> dict[str, Any] | None:
        """The format and the identity that a study was begun with, if it exists."""
        store = cls.__new__(cls)
        name = store._locate(settings, run)
        with store._errors(InputError), quiet_optuna(), suppress(KeyError):
            study = optuna.load_study(study_name=name, storage=store._storage(run))
            return study.user_attrs.get("raysl")
        return None

    def _storage(self, run: RunFolder | None) -> Any:
        if self._url:
            options: dict[str, Any] = {"pool_pre_ping": True}  # a trial may outlast a connection
            if self._url.startswith("postgresql") and "connect_timeout" not in self._url:
                options["connect_args"] = {"connect_timeout": CONNECT_SECONDS}
            # SQLAlchemy's default driver is psycopg 3, and raysl[postgres] installs psycopg2.
            driver = "postgresql://" if find_spec("psycopg") else "postgresql+psycopg2://"
            url = re.sub("^postgresql://", driver, self._url)
            return optuna.storages.RDBStorage(url, engine_kwargs=options)
        if run is None:
            return optuna.storages.InMemoryStorage()
        cut_torn_line(path := run.mirror(JOURNAL_FILE))
        lock: Any = _NoLock()
        return optuna.storages.JournalStorage(JournalFileBackend(str(path), lock))

    def _open(self, storage: Any, name: str, record: dict[str, Any], mode: str) -> optuna.Study:
        options = {"storage": storage, "study_name": name, "direction": "maximize"}
        study = optuna.create_study(**options, load_if_exists=True)
        found = study.user_attrs.get("raysl")
        if found and mode == "resume":
            if found["format"] > FORMAT:
                raise InputError(f"The study {name!r} comes from a newer raysl. Upgrade raysl.")
            refuse_changes(found["identity"], record["identity"], str(self.where))
            return study
        if found and mode == "overwrite" and found["out"] == record["out"]:
            optuna.delete_study(study_name=name, storage=storage)
            study = optuna.create_study(**options)
        elif found or study.trials or study.direction != optuna.study.StudyDirection.MAXIMIZE:
            way = ", or pass --resume to continue it" if found else ""
            raise InputError(
                f"{self.where} already holds a study {name!r}. Choose another --study{way}."
            )
        study.set_user_attr("raysl", record)
        return study

    def add(self, trial: FrozenTrial) -> None:
        with self._errors(RunError), quiet_optuna():
            if self._url and len(self.study.get_trials(deepcopy=False)) != len(self.trials):
                raise RunError(f"Another process is writing to the study at {self.where}.")
            self.study.add_trial(trial)
        trial.number = len(self.trials)
        self.trials.append(trial)

    @contextmanager
    def _errors(self, kind: type[Exception]) -> Iterator[None]:
        """Drivers raise errors of every type, and may quote the URL in them."""
        try:
            yield
        except (InputError, RunError):
            raise
        except ImportError:
            raise InputError(
                f"The driver for {self.where} is not installed. For PostgreSQL: "
                "pip install 'raysl[postgres]'."
            ) from None
        except Exception as error:
            cause = getattr(error.__cause__ or error, "orig", None) or error.__cause__ or error
            reason = redact(" ".join(str(cause).split()))
            raise kind(f"Cannot use the study at {self.where}: {reason}") from None


def require_url(url: str | None) -> None:
    """Refuse, without quoting it, a URL whose password could be taken for something else."""
    if url is None or url.startswith("sqlite:///"):
        return
    with suppress(Exception):
        from sqlalchemy import make_url

        if make_url(url).get_dialect() and url.count("@") < 2 and "@" not in redact(url):
            return
    raise InputError(
        "The storage must be a database URL, such as sqlite:///study.db or "
        "postgresql://user:password@host/database. In a password, write @ as %40, / as %2F and a "
        "space as %20."
    )
