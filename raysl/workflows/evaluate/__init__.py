"""Cross-validation on partly labeled data, and the comparison of methods."""
