"""Keeping a folder of cached files within a size."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path


def hex_name(digits: int, suffix: str) -> str:
    """The pattern of a file that is named by a hash."""
    return "[0-9a-f]" * digits + suffix


def mark_used(path: Path) -> None:
    """Put a file last in line for `prune`. Many disks do not record reads."""
    with contextlib.suppress(OSError):
        os.utime(path)


def prune(folder: Path, pattern: str, most_bytes: int) -> None:
    """Delete the files that were used longest ago. Only names that match count, or are deleted."""
    files = []
    for path in folder.glob(pattern):
        with contextlib.suppress(OSError):  # another process may be pruning too
            files.append((path.stat(), path))
    for about, path in sorted(files, key=lambda each: -each[0].st_mtime_ns):
        most_bytes -= about.st_size
        if most_bytes < 0:
            with contextlib.suppress(OSError):
                path.unlink()
