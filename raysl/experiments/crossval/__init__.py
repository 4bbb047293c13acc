"""Cross-validation on partly labelled data, and the comparison of methods."""
