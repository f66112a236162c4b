"""Cases, scorers, runners and reports."""
