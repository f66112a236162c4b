"""What the suites share: cases, row files, the scorer, statistics and the report."""
