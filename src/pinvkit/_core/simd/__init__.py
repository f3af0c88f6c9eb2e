"""Vector loops, compiled once for each CPU level."""
