"""What is read from a decomposition: solutions, inverses, null spaces and equations."""
