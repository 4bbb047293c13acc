from tests.fixtures.folds import folds_run, quick_baseline  # noqa: F401
