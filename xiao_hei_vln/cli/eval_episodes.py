"""`xiao-hei eval episodes`: replay recorded episodes with no model."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from xiao_hei_vln.errors import InputError, XiaoHeiError
from xiao_hei_vln.settings import load_settings


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Files, or their folder.", show_default="prompt-cases/episodes"),
    ] = None,
) -> None:
    """Drive episodes again on a model's recorded replies, and fail if one ends wrongly."""
    from xiao_hei_vln.cli.eval_promote import EPISODES, OWN_CASES
    from xiao_hei_vln.evals.core.printing import printable
    from xiao_hei_vln.evals.regression.episodes import load_recording, replay

    given = paths or [OWN_CASES / EPISODES]
    files = [
        f for p in given for f in (sorted(p.glob("*.json")) if p.is_dir() or not paths else [p])
    ]
    if not files:
        raise InputError(f"{given[0]} holds no episode. Add one: eval promote RUN --answer ...")
    settings, wrong = load_settings(), 0
    for file, recording in [(file, load_recording(file)) for file in files]:
        result, is_right, departure = replay(recording, settings)
        wrong += not is_right
        why = "" if is_right or not result.answer else f" {result.answer.rationale}"
        left = f" It left the recording: {departure}." if departure else ""
        typer.echo(printable(f"{'right' if is_right else 'WRONG'}  {file.stem}.{why}{left}"))
    if wrong:
        raise XiaoHeiError(f"{wrong} of {len(files)} episodes end wrongly")
