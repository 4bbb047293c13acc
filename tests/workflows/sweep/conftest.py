import pytest

from raysl.methods.auto import portfolio
from tests.fixtures.folds import folds_run, quick_baseline  # noqa: F401


@pytest.fixture(autouse=True)
def quick_plain_fit(request, monkeypatch):
    """Every campaign is compared with plain fits, which would take most of these tests' time."""
    if request.module.__name__.endswith("test_sweep") and "plain_fit" not in request.node.name:
        first_only = lambda *given, all=portfolio.labels_only: dict([*all(*given).items()][2:3])  # noqa: E731
        last_only = lambda *given, all=portfolio.stages: all(*given)[:1]  # noqa: E731
        monkeypatch.setattr(portfolio, "labels_only", first_only)
        monkeypatch.setattr(portfolio, "stages", last_only)
        monkeypatch.setattr(portfolio, "for_tables", lambda *given: given[-1])
