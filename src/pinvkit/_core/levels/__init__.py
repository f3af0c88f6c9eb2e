"""Least squares on one-hot columns with very many levels, by eliminating the widest factor."""
