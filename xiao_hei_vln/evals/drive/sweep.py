"""A sweep of episodes: which to run, and the folder that lets it be watched and resumed."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path

from pydantic import ValidationError

import xiao_hei_vln
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core.cases import iter_cases, question_kind
from xiao_hei_vln.evals.core.jsonl import OnProblem, append_row, read_rows
from xiao_hei_vln.evals.drive.episodes import EpisodeRow, Job
from xiao_hei_vln.evals.drive.workers import Outcomes
from xiao_hei_vln.files import write_atomically
from xiao_hei_vln.outputs import has_mark, make_way
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene
from xiao_hei_vln.scenes.scene import Case, Scene
from xiao_hei_vln.settings import Settings
from xiao_hei_vln.sim.faults import Profile

MAX_EPISODES = 100_000
_MARK = rb'"version": ?\d+,\s*"id": ?".*",\s*"key": ?"[0-9a-f]{16}"'


@dataclass(frozen=True)
class Entry:
    case: Case
    scene: Scene
    rooms: int | None = None


def gather(
    files: Sequence[Path],
    generated: Sequence[int],
    rooms: int | None,
    bundled: bool,
    on_problem: OnProblem,
) -> list[Entry]:
    """The cases of the files, of the generated scenes and of the flat, with unique ids."""
    pairs = [pair for file in files for pair in iter_cases(file, on_problem)]
    for seed in generated:
        from xiao_hei_vln.scenes.generate import generate

        scene, cases = generate(seed, rooms)
        pairs += [(case, scene) for case in cases]
    if bundled:
        flat = open_scene(None)
        pairs += [(case, flat) for case in bundled_cases()]
    entries: dict[str, Entry] = {}
    for case, scene in pairs:
        while case.id in entries:
            case = replace(case, id=f"{case.id}+")
        entries[case.id] = Entry(case, scene, _rooms(case, scene))
    return list(entries.values())


def select(
    entries: Sequence[Entry], ids: Sequence[str], kinds: Sequence[str], limit: int | None
) -> list[Entry]:
    """Those of the given kinds whose id fits one of the patterns. No pattern or kind means all."""

    def fits(entry: Entry, pattern: str) -> bool:
        return entry.case.id == pattern or fnmatchcase(entry.case.id, pattern)

    for pattern in ids:
        if not any(fits(entry, pattern) for entry in entries):
            raise InputError(f"--id {pattern}: fits no case; the first is {entries[0].case.id!r}")
    wanted = {question_kind(kind) for kind in kinds}
    chosen = [
        entry
        for entry in entries
        if (not ids or any(fits(entry, pattern) for pattern in ids))
        and (not wanted or entry.case.type in wanted)
    ]
    if not chosen:
        raise InputError("no case is left by --id and --kind")
    return chosen[:limit]


def plan(
    entries: Sequence[Entry],
    settings: Sequence[Settings],
    faults: Sequence[Profile],
    fault_scales: Sequence[float],
    seeds: Sequence[int],
) -> list[Job]:
    """Every combination. Seeds go outermost, so that a sweep cut short still covers the cases."""
    setups = {}
    for agent, fault, scale in product(settings, faults, fault_scales):
        scale = 1.0 if fault == "none" else scale
        names = agent.responder, agent.exploration, f"faults={fault}", f"x{scale:g}"
        setups[names] = agent, fault, scale
    total = len(seeds) * len(entries) * len(setups)
    if total > MAX_EPISODES:
        raise InputError(f"that is {total:,} episodes, and the limit is {MAX_EPISODES:,}")
    varies = [len(set(axis)) > 1 for axis in zip(*setups, strict=True)]
    return [
        Job(
            entry.case,
            entry.scene,
            *setups[names],
            seed=seed,
            setup=" ".join(name for name, shown in zip(names, varies, strict=True) if shown),
            rooms=entry.rooms,
        )
        for seed, entry, names in product(seeds, entries, setups)
    ]


class SweepFolder:
    """Holds episodes.jsonl, which gains a row as each episode ends, and the maps."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows_file = path / "episodes.jsonl"
        self.code = code_version()

    def set_aside(self) -> None:
        previous = self.path / "episodes.previous.jsonl"
        if has_mark(self.rows_file, _MARK):
            make_way(previous, _MARK)
            self.rows_file.replace(previous)

    def finished(self, jobs: Iterable[Job], on_problem: OnProblem) -> dict[Job, EpisodeRow]:
        """The rows that an earlier run left for these jobs. A crash is not finished."""
        if not has_mark(self.rows_file, _MARK):
            return {}
        rows = {}
        for line, stored in read_rows(self.rows_file, on_problem):
            try:
                row = EpisodeRow.model_validate(stored)
            except ValidationError:
                on_problem(f"{self.rows_file}, line {line}: is not an episode of this version")
                continue
            if row.error is None:
                rows[row.key] = row
        return {job: rows[key] for job in jobs if (key := job.key()) in rows}

    def record(self, outcomes: Outcomes, on_row: Callable[[Job, EpisodeRow], None]) -> None:
        with closing(outcomes):
            make_way(self.rows_file, _MARK)
            for job, row in outcomes:
                row.key, row.code = job.key(), self.code
                self._map_file(row).unlink(missing_ok=True)
                if row.map_png:
                    write_atomically(self._map_file(row), row.map_png)
                    row.map_png = None
                append_row(self.rows_file, row.model_dump(mode="json"))
                on_row(job, row)

    def map_of(self, row: EpisodeRow) -> bytes | None:
        return self._map_file(row).read_bytes() if self._map_file(row).is_file() else None

    def _map_file(self, row: EpisodeRow) -> Path:
        return self.path / "maps" / f"{row.key}.png"


def code_version() -> str:
    """A hash of the package, to tell when a resumed sweep mixes two versions of it."""
    digest = hashlib.sha256()
    for file in sorted(Path(xiao_hei_vln.__file__).parent.rglob("*")):
        if file.suffix in (".py", ".md", ".lark", ".txt", ".json"):
            digest.update(file.read_bytes())
    return digest.hexdigest()[:12]


def _rooms(case: Case, scene: Scene) -> int | None:
    """Our own scenes have a floor for each room. Others may have one floor for a whole house."""
    floors = sum(item.label == "floor" for item in scene.objects)
    is_ours = case.scene.startswith(("generated:", "lived-in:"))
    return floors if floors > 1 or (floors and is_ours) else None
