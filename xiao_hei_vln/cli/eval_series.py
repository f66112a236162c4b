"""`xiao-hei eval drive --series N`: many questions to one agent, in buildings that change."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import typer

from xiao_hei_vln.episode import WorldOptions
from xiao_hei_vln.evals.core.jsonl import append_row
from xiao_hei_vln.evals.core.printing import say
from xiao_hei_vln.evals.drive.series import plan_series, play_series, summary
from xiao_hei_vln.outputs import make_way
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.settings import Settings


def run_series(
    scenes: Sequence[Scene],
    length: int,
    settings: Settings,
    options: WorldOptions,
    out: Path,
    *,
    against_fresh: bool,
) -> None:
    """Each series keeps a saved memory of its own under `out`, so that its size is measured."""
    out.mkdir(parents=True, exist_ok=True)
    file, rows = out / "series.jsonl", []
    make_way(file, rb"\A(?!)")  # an earlier run's rows are set aside
    for scene in scenes:
        memory = out / next(
            name for n in range(1, 10**6) if not (out / (name := f"memory-{n}")).exists()
        )
        agent = settings.model_copy(update={"memory_dir": memory})
        series = plan_series(scene, length, options.seed)
        for row in play_series(series, agent, options, against_fresh=against_fresh):
            rows.append(row)
            append_row(file, row.model_dump(mode="json"))
            own, fresh = row.remembering, row.fresh
            beside = f"  fresh {fresh.points:g} in {fresh.metres:3.0f} m" if fresh else ""
            figures = f"{own.points:g}/{row.max_points} in {own.metres:3.0f} m{beside}"
            say(f"{row.scene} {row.number:3}  {figures}  {row.change or '':8}{row.question}")
    typer.echo(json.dumps(summary(rows), indent=1))
    say("The robot and its camera are simulated, so these are not challenge scores.")
