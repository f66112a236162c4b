"""`xiao-hei eval drive`: the closed-loop benchmark."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer
from typer import Option

from xiao_hei_vln.errors import InputError, XiaoHeiError
from xiao_hei_vln.settings import ResponderName, Settings, Strategy, load_settings
from xiao_hei_vln.sim.faults import PROFILES

if TYPE_CHECKING:
    from xiao_hei_vln.evals.drive.episodes import EpisodeRow

Names = list[str] | None
_MANY = "Several may be given, with commas or by repeating the option."


def command(
    cases: Annotated[
        list[Path] | None, Option("--cases", "--gt", help="A case file. May be repeated.")
    ] = None,
    generated: Annotated[int, Option(min=0, max=1000, help="Add N generated scenes.")] = 0,
    first_scene: Annotated[int, Option(min=0, help="The first generated scene's seed.")] = 0,
    rooms: Annotated[int | None, Option(min=1, help="Rooms in each generated scene.")] = None,
    bundled: Annotated[
        bool, Option("--bundled", help="Add the bundled cases, which are the default.")
    ] = False,
    ids: Annotated[Names, Option("--id", help=f"Only this case; * is a wildcard. {_MANY}")] = None,
    kind: Annotated[Names, Option(help="Only count, reference or instruction cases.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Only the first N cases.")] = None,
    seeds: Annotated[int, Option(min=1, max=10_000, help="How many seeds a case gets.")] = 1,
    seed: Annotated[int, Option(min=0, help="The first of them.")] = 0,
    responder: Annotated[Names, Option(help=_MANY)] = None,
    strategy: Annotated[Names, Option(help="directed, sweep or both.")] = None,
    faults: Annotated[
        Names, Option(help=f"none, field or robot. {_MANY}", show_default="field")
    ] = None,
    fault_scale: Annotated[Names, Option(help=_MANY, show_default="1")] = None,
    tolerance: Annotated[
        float, Option(help="Metres from an object within which a step is met.")
    ] = 1.5,
    world: Annotated[str, Option(help="boxes or furnished.")] = "boxes",
    robot: Annotated[
        str | None, Option(help="challenge, rgbd, or a profile's name or file.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, max=512, help="Processes; 1 is this one.", show_default="cores")
    ] = None,
    cluster: Annotated[
        str | None, Option(help="Run on the Dask scheduler at this address.")
    ] = None,
    out: Annotated[Path | None, Option(help="The sweep's folder. If it exists, resume.")] = None,
    fresh: Annotated[bool, Option("--fresh", help="Start over instead of resuming.")] = False,
    baseline: Annotated[Path | None, Option(help="An earlier sweep to compare with.")] = None,
    maps: Annotated[bool, Option(help="Draw the agent's own map of each episode.")] = True,
    series: Annotated[
        int | None,
        Option(
            min=1, max=10_000, help="Ask one agent N questions in each scene, as things are moved."
        ),
    ] = None,
    against_fresh: Annotated[
        bool, Option(help="In a series, put each to a fresh agent too.")
    ] = True,
    record: Annotated[bool, Option("--record", help="Keep each run, for replay.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print report.json, not tables.")] = False,
) -> None:
    """Drive benchmark cases in the simulator, score them, and say where points were lost."""
    from xiao_hei_vln.evals.core.jsonl import Problems
    from xiao_hei_vln.evals.core.printing import say
    from xiao_hei_vln.evals.core.report import load_report, print_report, write_report
    from xiao_hei_vln.evals.drive import episodes, sweep
    from xiao_hei_vln.evals.drive import workers as pools
    from xiao_hei_vln.evals.drive.report import drive_report
    from xiao_hei_vln.robot.profile import load_profile
    from xiao_hei_vln.sim.furnished.library import open_library
    from xiao_hei_vln.sim.solids.stage import WORLDS

    if not 0 < tolerance <= 10:
        raise InputError(f"--tolerance {tolerance:g}: should be above 0 and at most 10 metres")
    agents = [
        load_settings(responder=name, strategy=how, robot=robot)
        for name in _choices("--responder", responder, get_args(ResponderName)) or [None]
        for how in _choices("--strategy", strategy, get_args(Strategy)) or [None]
    ]
    load_profile(agents[0].robot)  # or every episode would fail for want of it
    fault_sets = _choices("--faults", faults, PROFILES) or ["field"]
    scales = [_scale(text) for text in _split(fault_scale)] or [1.0]
    if (world := world.strip().lower()) not in WORLDS:
        raise InputError(f"--world {world}: should be boxes or furnished")
    if world == "furnished" and not cluster:
        open_library(agents[0].furniture_dir)  # Or every episode would fail for want of it.
    before = load_report(baseline, "drive") if baseline else None
    problems = Problems()
    scenes = range(first_scene, first_scene + generated)
    entries = sweep.gather(cases or [], scenes, rooms, bundled or not (cases or scenes), problems)
    entries = sweep.select(entries, _split(ids), _split(kind), limit)
    jobs = sweep.plan(entries, agents, fault_sets, scales, range(seed, seed + seeds))

    path = out or agents[0].vlm_log_dir / f"drive-{datetime.now():%Y%m%d-%H%M%S}"
    if series:
        from xiao_hei_vln.cli.eval_series import run_series
        from xiao_hei_vln.episode import WorldOptions

        if len(jobs) > len(entries) or baseline or record or cluster:
            raise InputError(
                "--series plays one agent under one set of faults and one seed, "
                "without --baseline, --record or --cluster"
            )
        buildings = list({entry.case.scene: entry.scene for entry in entries}.values())
        options = WorldOptions(fault_sets[0], scales[0], seed, world)
        return run_series(buildings, series, agents[0], options, path, against_fresh=against_fresh)
    jobs = [
        replace(
            job,
            draw_map=maps,
            run_dir=_run_dir(path, job.id) if record else None,
            tolerance=tolerance,
            world=world,
        )
        for job in jobs
    ]
    folder = sweep.SweepFolder(path)
    done = {} if fresh else folder.finished(jobs, Problems())
    todo = [job for job in jobs if job not in done]
    if todo and not cluster:
        _check_models(agents)
    path.mkdir(parents=True, exist_ok=True)
    if fresh:
        folder.set_aside()
    say(f"{len(jobs)} episodes, logged to {folder.rows_file}")
    if done:
        stale = any(row.code != folder.code for row in done.values())
        say(f"Resuming after {len(done)}{', run by other code' * stale}. --fresh starts over.")

    def on_row(job: episodes.Job, row: EpisodeRow) -> None:
        done[job] = row
        say(f"[{len(done):>{len(str(len(jobs)))}}/{len(jobs)}] {_progress(row)}")

    if cluster:
        outcomes = pools.run_on_cluster(episodes.play, todo, cluster)
    else:
        # Gemini's rate limit is kept by each process on its own.
        limited = any(agent.provider == "gemini" for agent in agents)
        count = workers or (1 if limited else pools.cores())
        outcomes = pools.run_locally(episodes.play, todo, count)
    try:
        folder.record(outcomes, on_row)
    except KeyboardInterrupt:
        say(f"Interrupted. To resume, run the command again with --out {path}")
        if not done:
            raise

    report = drive_report({job: done[job] for job in jobs if job in done}, folder.map_of)
    if problems:
        report.notes.append(f"Bad rows left out: {len(problems)}. The first: {problems[0]}")
    if len(done) < len(jobs):
        report.notes.append(f"Interrupted after {len(done)} of {len(jobs)} episodes.")
    page = write_report(report, path, before)
    if as_json:
        typer.echo((path / "report.json").read_text(encoding="utf-8"), nl=False)
    else:
        print_report(report, before)
    say(f"Report: {page}")
    if len(done) < len(jobs):
        raise typer.Exit(130)
    if errors := [row for row in done.values() if row.error]:
        raise XiaoHeiError(f"{len(errors)} of {len(jobs)} episodes crashed: {errors[0].error}")


def _progress(row: EpisodeRow) -> str:
    points = f"{round(row.points, 1):g}/{row.max_points}"
    seconds = "" if row.seconds is None else f"{row.seconds:.0f} s"
    remarks = [f"crash: {row.error}"] if row.error else list(row.reasons)
    remarks += ["fell back to the rules"] * bool(row.fallbacks)
    remarks += [f"no believable mesh: {name}" for name in row.stand_ins]
    remarks += [f"collisions: {row.collisions}"] * bool(row.collisions)
    return f"{row.id:<28} {points:>5} {seconds:>6}  {'; '.join(remarks)}".rstrip()


def _check_models(agents: Sequence[Settings]) -> None:
    """Without this, a model that is not there would cost a whole sweep of fallbacks."""
    for agent in {agent.provider: agent for agent in agents if agent.provider != "rules"}.values():
        from xiao_hei_vln.models.connect import connect

        if agent.provider == "qwen" and not (
            agent.qwen_vllm_base_url or agent.qwen_ollama_base_url
        ):
            raise InputError(
                "a sweep's episodes share one Qwen server: start it, and set "
                "XIAO_HEI_QWEN_VLLM_BASE_URL or XIAO_HEI_QWEN_OLLAMA_BASE_URL"
            )
        if client := connect(agent):
            try:
                if not client.wait_ready(600):
                    raise XiaoHeiError(client.problem() or f"{client.name} is not ready")
            finally:
                client.close()


def _run_dir(folder: Path, episode_id: str) -> Path:
    return folder.resolve() / "runs" / re.sub(r"[^\w=+@-]+", "-", episode_id)[:200]


def _split(values: Names) -> list[str]:
    parts = (part.strip() for value in values or [] for part in value.split(","))
    return list(dict.fromkeys(filter(None, parts)))


def _choices(option: str, values: Names, known: Sequence[str]) -> list[Any]:
    names = [name.lower() for name in _split(values)]
    for name in names:
        if name not in known:
            raise InputError(f"{option} {name}: should be one of {', '.join(known)}")
    return names


def _scale(text: str) -> float:
    try:
        if 0 <= float(text) <= 100:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"--fault-scale {text}: should be a number from 0 to 100")
