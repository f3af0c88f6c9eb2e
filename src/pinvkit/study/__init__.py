"""See how each algorithm fails on collinear designs."""
