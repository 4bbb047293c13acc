"""The default method: a portfolio of candidates, blended by cross-validation on the labels."""
