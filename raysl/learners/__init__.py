"""Committee members, their array-only predictors and their compiled kernels."""
