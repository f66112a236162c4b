"""`xiao-hei ask`: one question in the simulator."""

from __future__ import annotations

import contextlib
import functools
import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import TypeAdapter
from rich.console import Console

from xiao_hei_vln.cli.narration import Narrator, plain, print_result, print_truth, result_as_json
from xiao_hei_vln.cli.watch import Watch, watching
from xiao_hei_vln.episode import EpisodeResult, run_episode
from xiao_hei_vln.errors import InputError, XiaoHeiError
from xiao_hei_vln.evals.replay.page import write_page
from xiao_hei_vln.evals.replay.recorded import RecordedRun, Truth
from xiao_hei_vln.evals.truth import judge_episode
from xiao_hei_vln.files import home_expanded
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.language.parse import check_question
from xiao_hei_vln.outputs import dated_folder, write_output, write_outputs
from xiao_hei_vln.runtime.runs import (
    EPISODE,
    FORMAT_VERSION,
    MAP,
    PAGE,
    SESSION,
    TRUTH,
    RunFolder,
    SavedRun,
    read_json,
)
from xiao_hei_vln.scenes.catalog import open_scene, without_hazards
from xiao_hei_vln.scenes.scene import Case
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
_TRUTH_MARK = rb'\A\{"format_version": \d+, "answer": "'


@dataclass(frozen=True)
class Setup:
    """The simulator's side of a run, stored so that `--resume` needs no other flag."""

    scene: str | None = None
    faults: str = "none"
    fault_scale: float = 1.0
    seed: int = 0
    world: str = "boxes"


@dataclass(frozen=True)
class Asked:
    result: EpisodeResult
    folder: Path
    truth: Truth | None
    page: Path | None


class _KeepsSetup(Listener):
    def __init__(self, setup: Setup) -> None:
        self._setup, self.is_recorded = setup, False

    def started(self, folder: Path | None) -> None:
        if folder:
            stored = asdict(self._setup)
            self.is_recorded = RunFolder(folder, quiet=True).write_json(EPISODE, stored)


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
    memory: Annotated[
        Path | None, typer.Option(help="A folder that keeps what the robot has seen between runs.")
    ] = None,
    resume: Annotated[Path | None, typer.Option(help="The folder of a run to take up.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    watch: Watch = False,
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
    settings, question = (
        load_settings(**overrides, memory_dir=memory),
        check_question(question or ""),
    )
    with watching(watch, console) as listeners:
        asked = ask(question, setup, settings, out, console, saved, listeners=listeners)
        if as_json:
            print(json.dumps(_as_json(asked)), flush=True)


def ask(
    question: str,
    setup: Setup,
    settings: Settings,
    out: Path | None,
    console: Console,
    saved: SavedRun | None = None,
    *,
    listeners: Sequence[Listener] = (),
    case: Case | None = None,
) -> Asked:
    """Run, narrate and record an episode. Bad input is refused before anything is written.

    Args:
        case: The question with its known answer. Without it, the true boxes are asked.
    """
    question = check_question(question)
    scene = open_scene(setup.scene)

    @functools.cache
    def folder() -> Path:
        return saved.path if saved else out or dated_folder(settings.vlm_log_dir)

    keeper = _KeepsSetup(setup)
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
            listeners=[Narrator(console), keeper, *listeners],
            on_tick=lambda seconds: status.update(f"{seconds:.0f} simulated seconds"),
        )
    if result.answer is None:
        raise XiaoHeiError("no answer came before the time limit")
    if result.task and not result.space.looks:
        raise XiaoHeiError(result.answer.rationale)
    # The true boxes are asked only the three kinds of task.
    is_a_task = result.answer.kind not in ("yes_no", "text")
    truth = judge_episode(scene, result, case) if is_a_task else None
    print_result(console, result)
    print_truth(console, truth)
    if names := sorted(
        {item.label for item in scene.objects if item.object_id in result.stand_ins}
    ):
        console.print(plain(f"No believable mesh for: {', '.join(names)}", "dim"), soft_wrap=True)
    if setup.world == "furnished":
        with contextlib.suppress(OSError):  # the run has warned of a folder that takes no files
            write_outputs(folder(), {CREDITS_FILE: f"{CREDIT}\n".encode()})
    if (folder() / MAP).is_file():
        console.print(plain(f"Map: {folder() / MAP}", "dim"), soft_wrap=True)
    page = _write_page(folder(), truth) if keeper.is_recorded else None
    if page:
        console.print(plain(f"Page: {page}", "dim"), soft_wrap=True)
    return Asked(result, folder(), truth, page)


def _write_page(folder: Path, truth: Truth | None) -> Path | None:
    """A page that fails does not cost the answer."""
    try:
        if truth:
            stored = {"format_version": FORMAT_VERSION, **truth.model_dump()}
            write_output(folder / TRUTH, json.dumps(stored), _TRUTH_MARK)
        write_page(RecordedRun.open(folder), folder / PAGE)
    except (OSError, InputError) as error:
        log.warning("The run has no page: %s", error)
        return None
    return folder / PAGE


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


def _as_json(asked: Asked) -> dict[str, Any]:
    return result_as_json(asked.result) | {
        "truth": asked.truth and asked.truth.model_dump(exclude={"objects"}),
        "run_dir": str(asked.folder),
        "page": asked.page and str(asked.page),
    }
