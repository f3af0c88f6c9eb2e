"""From the rows to a small core with the same column lengths and angles."""
