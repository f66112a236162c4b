"""`xiao-hei eval promote`: keep a decision of a recorded run as a regression case."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from xiao_hei_vln.errors import InputError

OWN_CASES = Path("prompt-cases")
EPISODES = "episodes"


def command(
    run: Annotated[Path, Argument(help="A recorded run's folder.")],
    decision: Annotated[
        int | None, Argument(help="Its number. Leave it out to list the run's decisions.")
    ] = None,
    call: Annotated[
        list[str] | None,
        Option(help="The right call, such as 'commit_count value=3'. Repeat it if several are."),
    ] = None,
    answer: Annotated[
        str | None,
        Option(help="Keep the whole episode, with this right answer, as a case file has it."),
    ] = None,
    cases: Annotated[Path, Option(help="The folder or .jsonl file to add it to.")] = OWN_CASES,
    case_id: Annotated[str | None, Option("--id", help="The case's name.")] = None,
) -> None:
    """Turn a decision of a recorded run into a case, or a whole episode into a recording."""
    from xiao_hei_vln.evals.core.printing import printable
    from xiao_hei_vln.evals.regression.calls import Expected
    from xiao_hei_vln.evals.regression.promote import promote, read_decisions

    if answer is not None:
        if decision is not None or call:
            raise InputError("--answer keeps the whole episode, so give no decision or --call")
        return _keep_episode(run, answer, cases, case_id)
    if decision is None:
        for number, each in read_decisions(run).items():
            note = each.note
            made = Expected(tool=note.tool, args=note.args)
            typer.echo(printable(f"{number:3}  {note.seconds:5.0f} s  {note.by:5}  {made}"))
        if call:
            raise InputError("give the number of one of these decisions after the run's folder")
        return
    if not call:
        raise InputError("give the right call, such as --call 'commit_count value=3'")
    point, file = promote(run, decision, [Expected.parse(text) for text in call], cases, case_id)
    option = "" if cases == OWN_CASES else f" --cases {cases}"
    typer.echo(printable(f"Added {point.id} to {file}. Run it with: xiao-hei eval prompts{option}"))


def _keep_episode(run: Path, answer: str, cases: Path, name: str | None) -> None:
    from xiao_hei_vln.evals.regression.episodes import record
    from xiao_hei_vln.files import write_atomically

    try:
        right = json.loads(answer)
    except (ValueError, RecursionError):
        raise InputError('--answer should be JSON, such as 3 or {"object_id": 12}') from None
    folder = cases.parent if cases.suffix == ".jsonl" else cases
    file = folder / EPISODES / (re.sub(r"[^\w.-]", "_", name or run.resolve().name) + ".json")
    if file.exists():
        raise InputError(f"{file} exists already; give an --id")
    write_atomically(file, record(run, right).model_dump_json(indent=1) + "\n")
    typer.echo(f"Saved {file}. Replay it with: xiao-hei eval episodes {file}")
