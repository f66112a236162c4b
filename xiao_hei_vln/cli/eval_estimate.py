"""`xiao-hei eval estimate`: what judging a model will cost. It contacts no server."""

from __future__ import annotations

from typing import Annotated

import typer
from typer import Option

from xiao_hei_vln.settings import load_settings


def command(
    views: Annotated[int, Option(min=0, max=10_000, help="Panoramas for eval perception.")] = 10,
    repeats: Annotated[int, Option(min=0, max=100, help="Of each case of eval prompts.")] = 1,
    episodes: Annotated[int, Option(min=0, max=100_000, help="For eval drive.")] = 15,
) -> None:
    """Estimate the requests and tokens that a verdict on your model takes, and spend none."""
    from rich.console import Console
    from rich.table import Table

    from xiao_hei_vln.evals.regression.estimate import Cost, estimate

    settings = load_settings()
    stages = estimate(settings, views=views, repeats=repeats, episodes=episodes)
    total = Cost(*map(sum, zip(*stages.values(), strict=True)))
    table = Table("Stage", "Requests", "Input tokens", "Output tokens", box=None)
    for name, cost in {**stages, "In all": total}.items():
        table.add_row(name, *(f"{figure:,}" for figure in cost))
    Console().print(table)
    typer.echo("Episodes are taken to be typical ones. Retries and thinking come on top.")
    if settings.provider == "gemini":
        minutes = total.requests / settings.gemini_rpm
        typer.echo(f"At {settings.gemini_rpm:g} requests a minute: at least {minutes:.0f} minutes.")
