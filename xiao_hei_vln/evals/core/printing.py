"""Lines for the terminal, which may hold text from a user's file."""

import sys


def printable(text: str) -> str:
    """Text from a file as one line that cannot steer a terminal."""
    return "".join(char if char.isprintable() else " " for char in text)


def say(line: str) -> None:
    """Progress goes to standard error, which leaves standard output to the result."""
    print(printable(line), file=sys.stderr, flush=True)
