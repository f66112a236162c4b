"""`xiao-hei eval prompts`: did a change of prompt make the model decide worse?"""

from __future__ import annotations

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from xiao_hei_vln.cli.eval_promote import OWN_CASES
from xiao_hei_vln.errors import InputError, XiaoHeiError
from xiao_hei_vln.settings import load_settings

if TYPE_CHECKING:
    from xiao_hei_vln.evals.core.jsonl import Problems
    from xiao_hei_vln.evals.core.report import Report
    from xiao_hei_vln.evals.regression.baselines import Baseline
    from xiao_hei_vln.evals.regression.points import Point
    from xiao_hei_vln.models.client import ModelClient
    from xiao_hei_vln.prompts.render import Prompts

_WARM_UP_SECONDS = 300.0


@dataclass(frozen=True)
class _Run:
    points: list[Point]
    bad_rows: list[str]
    prompts: Prompts
    baselines: Path
    wanted: str | None
    save: bool
    out: Path
    as_json: bool

    def tell(self, line: str) -> None:
        """With --json, standard output holds that object alone."""
        typer.echo(line, err=self.as_json)


def command(
    responder: Annotated[
        str | None, Option(help="qwen, gemini, or perception for the rules' own score.")
    ] = None,
    no_model: Annotated[bool, Option("--no-model", help="Ask none, whatever is set.")] = False,
    prompts: Annotated[Path | None, Option(help="A folder of prompt files to try.")] = None,
    cases: Annotated[
        list[Path] | None, Option(help="Your own cases.", show_default=f"{OWN_CASES}, if there")
    ] = None,
    bundled: Annotated[bool, Option(help="Run the bundled cases too.")] = True,
    ids: Annotated[
        list[str] | None, Option("--id", help="Only ids that fit, as 'commit-*'.")
    ] = None,
    repeats: Annotated[int, Option(min=1, max=100, help="Calls for each case.")] = 5,
    concurrency: Annotated[int, Option(min=1, max=64, help="Requests in flight at once.")] = 4,
    baselines: Annotated[Path, Option(help="Where baselines are kept.")] = Path("prompt-baselines"),
    baseline: Annotated[
        str | None, Option(help="A prompt hash or a file.", show_default="the model's latest")
    ] = None,
    save_baseline: Annotated[
        bool, Option("--save-baseline", help="Accept this run as the baseline.")
    ] = False,
    out: Annotated[
        Path | None, Option(help="The report's folder.", show_default="runs/eval-prompts")
    ] = None,
    export: Annotated[
        Path | None, Option(help="Only copy the bundled prompt files to this folder, for editing.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Put frozen decision points to a model, and fail if it does worse than its baseline."""
    from xiao_hei_vln.evals.core.jsonl import Problems
    from xiao_hei_vln.models.connect import connect
    from xiao_hei_vln.prompts.render import Prompts

    if export:
        return _export(export)
    # Whoever names a responder means it, whatever XIAO_HEI_POLICY says.
    settings = load_settings(responder=responder, prompt_dir=prompts)
    settings = settings.model_copy(update={"policy": None}) if responder else settings
    out = out or settings.vlm_log_dir / "eval-prompts"
    for option, folder in (("--out", out), ("--baselines", baselines)):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{option} {folder}: should be a folder")
    texts, bad_rows = Prompts(settings.prompt_dir), Problems()
    points = _points(cases, bundled, ids or [], bad_rows)
    run = _Run(points, bad_rows, texts, baselines, baseline, save_baseline, out, as_json)
    if responder and settings.provider == "rules" and not no_model:
        return _by_rules(run)
    client = None if no_model else connect(settings)
    if client is None:
        return _without_model(run)
    with closing(client):
        if not client.wait_ready(_WARM_UP_SECONDS):
            raise XiaoHeiError(client.problem() or f"{client.name} is not ready")
        _with_model(run, client, repeats, concurrency)


def _export(folder: Path) -> None:
    from xiao_hei_vln.prompts.templates import BUNDLED

    folder.mkdir(parents=True, exist_ok=True)
    absent = [file for file in BUNDLED.glob("*.md") if not (folder / file.name).exists()]
    for file in absent:
        (folder / file.name).write_bytes(file.read_bytes())
    typer.echo(f"Copied {len(absent)} prompt files to {folder}, and replaced none.")


def _points(
    cases: list[Path] | None, bundled: bool, ids: list[str], bad_rows: Problems
) -> list[Point]:
    from xiao_hei_vln.evals.regression.by_rules import examine_rules
    from xiao_hei_vln.evals.regression.points import BUNDLED, PICTURED, load_points
    from xiao_hei_vln.prompts.render import Prompts

    prompts = Prompts(None)

    def try_out(point: Point) -> object:
        return point.digest(), point.request(prompts, None), examine_rules([point])

    own = cases or ([OWN_CASES] if OWN_CASES.is_dir() else [])
    points = load_points([BUNDLED, PICTURED] * bundled + own, bad_rows, try_out)
    if bad_rows and not points:
        raise InputError(bad_rows[0])
    if not points:
        raise InputError("there is no case to run; give --cases, or leave out --no-bundled")
    for pattern in ids:
        if not any(fnmatchcase(point.id, pattern) for point in points):
            raise InputError(f"--id {pattern}: fits no case; the first is {points[0].id}")
    return [p for p in points if not ids or any(fnmatchcase(p.id, each) for each in ids)]


def _by_rules(run: _Run) -> None:
    from xiao_hei_vln.evals.regression.by_rules import RULES, examine_rules
    from xiao_hei_vln.evals.regression.summary import report_on

    report = report_on(run.points, examine_rules(run.points), {})
    report.about, report.tables = {"model": RULES}, []
    _show(run, report, None, None)


def _without_model(run: _Run) -> None:
    from xiao_hei_vln.evals.regression.baselines import NO_MODEL, find
    from xiao_hei_vln.evals.regression.points import BUNDLED
    from xiao_hei_vln.evals.regression.unchanged import TOO_LONG, check_unchanged

    before = find(run.baselines, NO_MODEL, run.wanted) or find(BUNDLED, NO_MODEL, None)
    if before is None or before.model != NO_MODEL:
        raise InputError("--baseline: should be one that was saved with no model")
    report, now = check_unchanged(run.points, run.prompts, before)
    _show(run, report, before, None)
    if long := [case for case in report.cases if TOO_LONG in case.tags]:
        raise XiaoHeiError(f"{len(long)} requests do not fit. {long[0].id}: {long[0].message}")
    changed = sum(case.status == "fail" for case in report.cases)
    if run.save:
        run.tell(f"Saved the baseline {now.save(run.baselines)}")
    elif changed or before.prompts != now.prompts:
        raise XiaoHeiError(
            f"the prompts, tools or budget have changed ({changed} requests differ). Try the "
            "change on a model, then accept it with --no-model --save-baseline."
        )


def _with_model(run: _Run, client: ModelClient, repeats: int, concurrency: int) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from xiao_hei_vln.evals.core.printing import say
    from xiao_hei_vln.evals.regression.baselines import Baseline, Entry, find
    from xiao_hei_vln.evals.regression.summary import report_on, summarise
    from xiao_hei_vln.evals.regression.trials import Examiner, examine
    from xiao_hei_vln.models.request import estimate_tokens

    points, prompts = run.points, run.prompts
    baseline = find(run.baselines, client.name, run.wanted)
    before = {i: e.counts for i, e in baseline.entries(points).items()} if baseline else {}
    if baseline and not run.save and not any(each.replies for each in before.values()):
        say(f"The baseline {baseline.prompts} has none of these cases, so nothing is compared.")
    requests = {point.id: point.request(prompts, client) for point in points}
    tokens = repeats * sum(estimate_tokens(r, client.image_long_edge) for r in requests.values())
    say(f"{repeats * len(points):,} requests to {client.name}, about {tokens:,} input tokens.")

    console, ask = Console(stderr=True), Examiner(client, requests)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with bar, ThreadPoolExecutor(concurrency) as pool, closing(client), closing(ask):
        task = bar.add_task("Asking", total=repeats * len(points))
        results = examine(
            points, ask, repeats, before, pool=pool, on_trial=lambda: bar.advance(task)
        )

    report = report_on(points, results, before)
    report.about = {"model": client.name, "prompts": prompts.version, "repeats": str(repeats)}
    if baseline:
        report.about["baseline"] = f"{baseline.model}, prompts {baseline.prompts}"
    _show(run, report, baseline, summarise(points, before) if before else None)

    if lost := results.unanswered():
        why = next(case.message for case in report.cases if case.id == lost[0])
        raise XiaoHeiError(f"outages left {len(lost)} cases unjudged, so nothing is saved: {why}")
    if run.save or baseline is None:
        counts = results.counts()
        entries = {p.id: Entry(case=p.digest(), counts=counts[p.id]) for p in points}
        if not any(each.right for each in counts.values()) and not run.save:
            raise XiaoHeiError("no call was right, so this run is not saved as the baseline")
        now = Baseline(
            model=client.name, prompts=prompts.version, sources=prompts.sources, cases=entries
        )
        run.tell(f"Saved the baseline {now.save(run.baselines)}")
    elif results.drops:
        raise XiaoHeiError(f"regression since {baseline.prompts}: {results.drops[0]}")
    else:
        compared = f"{len(before)} of {len(points)} cases compared"
        run.tell(f"No regression since {baseline.prompts} ({compared}).")


def _show(run: _Run, report: Report, baseline: Baseline | None, figures: Report | None) -> None:
    from xiao_hei_vln.evals.core.printing import printable
    from xiao_hei_vln.evals.core.report import print_report, write_report
    from xiao_hei_vln.evals.regression.summary import add_rules_score, headline

    add_rules_score(report, run.points)
    if diff := baseline.diff(run.prompts.sources) if baseline else "":
        report.texts["The prompt's diff"] = diff
        run.tell("\n".join(map(printable, diff.split("\n"))))
    page = write_report(report, run.out, figures)
    if run.as_json:
        typer.echo(json.dumps({**headline(report), "report": str(page)}))
    else:
        print_report(report, figures)
        typer.echo(f"Report: {page}")
    if run.bad_rows:  # or the gate would pass a case by
        raise InputError(
            f"{len(run.bad_rows)} bad rows were left out, so nothing is judged or saved. "
            f"The first: {run.bad_rows[0]}"
        )
