"""The gate: recorded tours, replayed through mapping and solving."""
