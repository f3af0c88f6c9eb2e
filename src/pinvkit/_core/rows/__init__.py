"""The few questions that the rest of the core asks of the rows."""
