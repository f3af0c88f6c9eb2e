"""The functions that Python calls: NumPy arrays in, NumPy arrays out."""
