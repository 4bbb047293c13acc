"""What all methods share: the estimator, its checks, committees and the choice of rows."""
