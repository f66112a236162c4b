"""`xiao-hei ask`: one question in the simulator."""

from __future__ import annotations

import contextlib
import functools
import json
import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import TypeAdapter
from rich.console import Console

from xiao_hei_vln.cli.narration import Narrator, plain, print_result
from xiao_hei_vln.episode import EpisodeResult, run_episode
from xiao_hei_vln.errors import InputError, XiaoHeiError
from xiao_hei_vln.files import home_expanded
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.language.parse import check_question
from xiao_hei_vln.outputs import dated_folder, write_outputs
from xiao_hei_vln.runtime.runs import (
    EPISODE,
    MAP,
    SESSION,
    RunFolder,
    SavedRun,
    read_json,
)
from xiao_hei_vln.scenes.catalog import open_scene, without_hazards
from xiao_hei_vln.settings import Settings, load_settings
from xiao_hei_vln.sim.furnished.library import CREDIT, CREDITS_FILE

log = logging.getLogger(__name__)

_AS_BEFORE = (
    "responder",
    "policy",
    "strategy",
    "time_limit",
    "exploration_max_seconds",
    "vlm_tick_hz",
    "detector",
    "robot",
    "furniture_dir",
)


@dataclass(frozen=True)
class Setup:
    """The simulator's side of a run, stored so that `--resume` needs no other flag."""

    scene: str | None = None
    faults: str = "none"
    fault_scale: float = 1.0
    seed: int = 0
    world: str = "boxes"


def command(
    question: Annotated[str | None, typer.Argument(help="What to count, find or drive.")] = None,
    scene: Annotated[
        str | None,
        typer.Option(help="An object list, a VLA-3D CSV, a folder with one, or generated:SEED."),
    ] = None,
    responder: Annotated[
        str | None, typer.Option(help="perception, qwen, gemini, scene_gemini or dummy.")
    ] = None,
    faults: Annotated[str, typer.Option(help="none, field or robot.")] = "none",
    fault_scale: Annotated[
        float, typer.Option(help="Multiplies the detector's fault rates.")
    ] = 1.0,
    strategy: Annotated[str | None, typer.Option(help="directed or sweep.")] = None,
    seed: Annotated[int, typer.Option(help="Seeds the faults and the furniture.")] = 0,
    world: Annotated[str, typer.Option(help="boxes or furnished.")] = "boxes",
    robot: Annotated[
        str | None, typer.Option(help="challenge, rgbd, or a profile's name or file.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder.")] = None,
    resume: Annotated[Path | None, typer.Option(help="The folder of a run to take up.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Ask one question in the simulator. The default scene is a bundled flat."""
    overrides: dict[str, Any] = {"responder": responder, "strategy": strategy, "robot": robot}
    saved = SavedRun.open(resume) if resume else None
    if scene and (path := home_expanded(scene)).exists():
        scene = str(path.resolve())
    setup = Setup(scene, faults.strip().lower(), fault_scale, seed, world.strip().lower())
    if saved:
        if question and check_question(question) != saved.question:
            raise InputError(f"{resume} holds another question: {saved.question[:80]!r}")
        question, setup = saved.question, _stored_setup(saved.path, setup)
        if read_json(saved.maps.with_suffix(".world.json")).get("world", {}).get("version") == 1:
            setup = replace(setup, scene=without_hazards(setup.scene))
        before = read_json(saved.path / SESSION).get("settings", {})
        if not isinstance(before, dict):
            raise InputError(f"{saved.path / SESSION} is damaged")
        overrides = {name: overrides.get(name) or before.get(name) for name in _AS_BEFORE}
    console = Console(stderr=as_json)
    result, folder = ask(question or "", setup, load_settings(**overrides), out, console, saved)
    if as_json:
        print(json.dumps(_as_json(result, folder)))


def ask(
    question: str,
    setup: Setup,
    settings: Settings,
    out: Path | None,
    console: Console,
    saved: SavedRun | None = None,
) -> tuple[EpisodeResult, Path]:
    """Run, narrate and record an episode. Bad input is refused before anything is written."""
    question = check_question(question)
    scene = open_scene(setup.scene)

    @functools.cache
    def folder() -> Path:
        return saved.path if saved else out or dated_folder(settings.vlm_log_dir)

    class KeepsSetup(Listener):
        def started(self, folder: Path | None) -> None:
            if folder:
                RunFolder(folder, quiet=True).write_json(EPISODE, asdict(setup))

    with console.status("Starting") as status:
        result = run_episode(
            scene,
            question,
            settings,
            faults=setup.faults,
            fault_scale=setup.fault_scale,
            seed=setup.seed,
            world=setup.world,
            run_dir=folder,
            resume=saved,
            listeners=[Narrator(console), KeepsSetup()],
            on_tick=lambda seconds: status.update(f"{seconds:.0f} simulated seconds"),
        )
    if result.answer is None:
        raise XiaoHeiError("no answer came before the time limit")
    if result.task and not result.space.looks:
        raise XiaoHeiError(result.answer.rationale)
    print_result(console, result)
    if names := sorted(
        {item.label for item in scene.objects if item.object_id in result.stand_ins}
    ):
        console.print(plain(f"No believable mesh for: {', '.join(names)}", "dim"), soft_wrap=True)
    if setup.world == "furnished":
        with contextlib.suppress(OSError):  # the run has warned of a folder that takes no files
            write_outputs(folder(), {CREDITS_FILE: f"{CREDIT}\n".encode()})
    if (folder() / MAP).is_file():
        console.print(plain(f"Map: {folder() / MAP}", "dim"), soft_wrap=True)
    return result, folder()


def _stored_setup(run: Path, given: Setup) -> Setup:
    try:
        stored = TypeAdapter(Setup).validate_python(read_json(run / EPISODE))
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{run / EPISODE} is damaged") from None
    for name, value in asdict(given).items():
        if value not in (getattr(Setup(), name), getattr(stored, name)):
            log.warning("--%s is ignored: a resumed run keeps its own", name.replace("_", "-"))
    return stored


def _as_json(result: EpisodeResult, folder: Path) -> dict[str, Any]:
    return {
        "type": result.type,
        "answer": result.answer.model_dump(mode="json") if result.answer else None,
        "trajectory": [[round(value, 3) for value in row] for row in result.trajectory],
        "sim_seconds": result.sim_seconds,
        "collisions": int(result.collisions),
        "model_calls": result.model_calls,
        "fallbacks": result.fallbacks,
        "confidence": result.state.get("confidence"),
        "unparsed": result.task.unparsed if result.task else [],
        "unused": result.space.solution.unused,
        "decisions": result.decisions,
        "run_dir": str(folder),
    }
