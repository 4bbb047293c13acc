"""scikit-learn's estimators as members, and their conversion to arrays."""
