"""The entry point: finds the command, and turns expected failures into one line."""

from __future__ import annotations

import functools
import logging
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import typer

from xiao_hei_vln.errors import XiaoHeiError
from xiao_hei_vln.files import home_expanded

# Each command is the function `command` of a module in this folder.
COMMANDS = {
    "demo": "demo",
    "ask": "ask",
    "chat": "chat",
    "mcp": "mcp",
    "memory": "memory",
    "node": "node",
    "sim": "sim",
    "kit": "kit",
    "check": "check",
    "detect": "detect",
    "serve-perception": "serve_perception",
    "replay": "replay",
}
EVAL_COMMANDS = {
    "predict": "eval_predict",
    "score": "eval_score",
    "drive": "eval_drive",
    "prompts": "eval_prompts",
    "promote": "eval_promote",
    "episodes": "eval_episodes",
    "estimate": "eval_estimate",
    "perception": "eval_perception",
}


def _group(summary: str, commands: dict[str, str], wanted: str | None) -> typer.Typer:
    """A command group. It imports only the wanted command, since some take seconds to load."""
    group = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    group.callback(help=summary)(lambda: None)
    for name in [wanted] if wanted in commands else commands:
        command = import_module(f"xiao_hei_vln.cli.{commands[name]}").command
        group.command(name)(_expanding_home(command))
    return group


def _expanding_home(command: Callable[..., None]) -> Callable[..., None]:
    """Expand `~` in each path. A shell leaves it in quotes and in `--out=~/run`."""

    def expanded(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(expanded, value)]
        return home_expanded(value) if isinstance(value, Path) else value

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        command(**{name: expanded(value) for name, value in given.items()})

    return wrapper


def _build(args: Sequence[str]) -> typer.Typer:
    first, second = [*args, None, None][:2]
    summary = "Xiao Hei: a robot agent that counts, finds and drives as it is told."
    app = _group(summary, {} if first == "eval" else COMMANDS, first)
    if first not in COMMANDS:
        evals = _group("Measure answers, driving, prompts and perception.", EVAL_COMMANDS, second)
        app.add_typer(evals, name="eval")
    return app


def main(args: Sequence[str] | None = None) -> None:
    """Run a command and exit: 0 on success, 2 for bad input or settings, 1 otherwise."""
    args = list(sys.argv[1:] if args is None else args)
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s: %(message)s")
    try:
        _build(args)(args, prog_name="xiao-hei")
    except (XiaoHeiError, OSError) as error:
        print("error:", " ".join(str(error).split()), file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))


def node_main() -> None:
    """`xiao-hei-vlm`, the original stack's name for `xiao-hei node`."""
    main(["node", *sys.argv[1:]])
