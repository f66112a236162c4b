"""The prompt files: the bundled ones, each replaced by a user's file of the same name."""

from __future__ import annotations

import difflib
import re
from pathlib import Path
from string import Template

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.files import read_text

BUNDLED = Path(__file__).parent / "text"
MAX_BYTES = 200_000

# For each file, the placeholders that it must have, and those that it may have.
_PLACEHOLDERS: dict[str, tuple[str, str]] = {
    "classify_system.md": ("", ""),
    "classify.md": ("question", "draft"),
    "system.md": ("", "guidance"),
    "count.md": ("", ""),
    "reference.md": ("", ""),
    "instruction.md": ("", ""),
    "decision.md": (
        "question evidence",
        "history scene viewpoints tally tick max_ticks seconds_left trigger pictures exhausted",
    ),
    "exhausted.md": ("", ""),
    "inspect_system.md": ("", ""),
    "inspect.md": ("", ""),
    "check.md": ("", "letters"),
    "pictures.md": ("", ""),
    "offline_system.md": ("", "near_threshold"),
    "offline_count.md": ("question scene_graph", "near_threshold"),
    "offline_reference.md": ("question scene_graph", "near_threshold"),
}


def load_texts(folder: Path | None) -> dict[str, str]:
    """Every prompt by file name. Raises InputError for a folder or a file that cannot be used."""
    paths = {name: BUNDLED / name for name in _PLACEHOLDERS} | _overrides(folder)
    return {name: _checked(name, path) for name, path in paths.items()}


def fill(text: str, **values: object) -> str:
    """Values go in as they are, and are never read as templates. An empty one leaves no gap."""
    empty = "|".join(name for name, value in values.items() if value == "")
    text = re.sub(rf"^\$\{{?(?:{empty})\}}?$\n?", "", text, flags=re.MULTILINE) if empty else text
    return Template(re.sub(r"\n{3,}", "\n\n", text).strip()).substitute(values)


def _overrides(folder: Path | None) -> dict[str, Path]:
    if folder is None:
        return {}
    folder = folder.expanduser()
    if not folder.is_dir():
        raise InputError(f"XIAO_HEI_PROMPT_DIR: {folder} is not a folder")
    known = sorted(_PLACEHOLDERS)
    found = {}
    for path in sorted(folder.iterdir()):
        name = path.name.lower()
        if name in known:
            found[name] = path
        elif path.suffix.lower() in (".md", ".txt") and not name.startswith((".", "readme")):
            # Ignoring it would run the bundled prompt while the user believes theirs is in use.
            nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
            raise InputError(f"{path}: no prompt has this name. Did you mean {nearest}?")
    if not found:
        raise InputError(f"{folder} holds no prompt file. The names are: {', '.join(known)}")
    return found


def _checked(name: str, path: Path) -> str:
    text = _read(path)
    required, optional = (names.split() for names in _PLACEHOLDERS[name])
    for number, line in enumerate(text.split("\n"), 1):
        template = Template(line)
        if not template.is_valid():
            raise InputError(f"{path}:{number}: a $ begins no placeholder. Write $$ for a dollar")
        for used in template.get_identifiers():
            if used not in required + optional:
                allowed = ", ".join(f"${each}" for each in required + optional) or "none"
                raise InputError(f"{path}:{number}: ${used} is unknown. Placeholders: {allowed}")
    if not text.strip():
        raise InputError(f"{path}: is empty. Remove it to use the bundled prompt")
    for needed in required:
        if needed not in Template(text).get_identifiers():
            raise InputError(f"{path}: has no ${needed}, so the model would not be shown it")
    return text.strip()


def _read(path: Path) -> str:
    """The same text, and so the same hash, whichever editor saved the file."""
    return "\n".join(line.rstrip() for line in read_text(path, MAX_BYTES).splitlines())
