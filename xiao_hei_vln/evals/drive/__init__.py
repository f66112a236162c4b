"""The closed-loop benchmark."""
