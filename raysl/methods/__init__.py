"""A folder a family of methods. Estimators have their own files there, so that a worker can
import an algorithm without scikit-learn.
"""
