"""The estimator that every method is: its parameters, its fit and its predictions."""
