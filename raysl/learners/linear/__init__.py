"""Linear and Gaussian models, and projections."""
