"""The factorisations, one file an algorithm."""
