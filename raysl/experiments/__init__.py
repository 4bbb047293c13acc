"""Job files, run folders, cross-validation, sweeps and reports."""
