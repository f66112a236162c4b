"""One closed-loop episode: what to run, and the row that it leaves."""

from __future__ import annotations

import gc
import hashlib
import json
import logging
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import shapely
from pydantic import BaseModel, Field

from xiao_hei_vln.errors import XiaoHeiError
from xiao_hei_vln.evals.core import tracks
from xiao_hei_vln.evals.core.answers import constraints
from xiao_hei_vln.evals.core.scoring import MAX_POINTS, score_case, true_boxes
from xiao_hei_vln.evals.drive.blame import Evidence, blame, needed_stand_ins
from xiao_hei_vln.evals.drive.keys import keyed_settings
from xiao_hei_vln.evals.drive.shortest import TrueFloor
from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.messages import QuestionType, VLMOutput
from xiao_hei_vln.models.scrub import Scrubber
from xiao_hei_vln.scenes.scene import Case, Scene
from xiao_hei_vln.settings import Settings, load_settings
from xiao_hei_vln.sim.faults import Profile

if TYPE_CHECKING:
    from xiao_hei_vln.episode import EpisodeResult

log = logging.getLogger(__name__)

MIN_ROUTE = 3.0
KEYS = ("qwen_api_key", "gemini_api_key")


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs, so that it shares no files with whoever started the sweep.

    Attributes:
        setup: Names the responder, strategy and faults, as far as they vary within the sweep.
        rooms: How many rooms the scene has, where that is known.
        run_dir: Where to record the run, if anywhere.
    """

    case: Case
    scene: Scene
    settings: Settings
    faults: Profile = "field"
    fault_scale: float = 1.0
    seed: int = 0
    setup: str = ""
    rooms: int | None = None
    draw_map: bool = False
    run_dir: Path | None = None
    tolerance: float = tracks.NEAR
    world: str = "boxes"

    @property
    def id(self) -> str:
        return f"{self.case.id} seed {self.seed}" + (f" {self.setup}" if self.setup else "")

    def key(self) -> str:
        """Equal for jobs that run the same episode, so that a sweep can be resumed."""
        settings = keyed_settings(self.settings)
        prompts = self.settings.prompt_dir
        texts = [f.read_bytes() for f in sorted(prompts.glob("*.md"))] if prompts else []
        objects = [(o.object_id, o.label, o.box, o.color_name) for o in self.scene.objects]
        given = self.case, objects, settings, texts, self.faults, self.fault_scale, self.seed
        scored = "" if self.tolerance == tracks.NEAR else f" within {self.tolerance}"
        world = "" if self.world == "boxes" else f" {self.world}"
        return hashlib.sha256((repr(given) + scored + world).encode()).hexdigest()[:16]


class EpisodeRow(BaseModel):
    """A line of episodes.jsonl. docs/evals.md describes the fields."""

    version: Literal[1, 2] = 2
    id: str
    key: str = ""
    code: str = ""
    case: str
    scene: str
    type: QuestionType
    question: str
    responder: str
    strategy: str
    faults: str
    fault_scale: float
    seed: int
    rooms: int | None = None
    tolerance: float = tracks.NEAR
    world: str = "boxes"
    stand_ins: list[str] = Field(default_factory=list)

    points: float = 0.0
    points_at_1m: float | None = None
    max_points: int
    lost: dict[str, float] = Field(default_factory=dict)
    reasons: list[str] = Field(default_factory=list)
    error: str | None = None
    traceback: str | None = None
    late: bool = False
    iou: float | None = None
    steps_met: tuple[bool, ...] = ()
    broken: tuple[bool, ...] = ()
    chose_right: bool = False
    confidence: float | None = None

    seconds: float | None = None
    metres: float | None = None
    shortest: float | None = None
    shortest_as_near: float | None = None
    stop_distance: float | None = None
    least_stop: float | None = None
    nearest_goal: float | None = None
    collisions: int = 0
    model_calls: int = 0
    fallbacks: int = 0
    tokens: int = 0
    cpu_seconds: float = 0.0

    answer: VLMOutput | None = None
    task: str | None = None
    track: list[Vec2] = Field(default_factory=list)
    decisions: list[dict[str, Any]] = Field(default_factory=list)
    map_png: bytes | None = Field(default=None, exclude=True, repr=False)

    @property
    def full(self) -> bool:
        return self.points >= self.max_points

    @property
    def track_ratio(self) -> float | None:
        return self.ratio_to(self.shortest)

    def ratio_to(self, route: float | None) -> float | None:
        if self.metres is None or route is None:
            return None
        return self.metres / max(MIN_ROUTE, route)

    def stop_beyond(self, least: float | None) -> float | None:
        return None if self.stop_distance is None or least is None else self.stop_distance - least


def play(job: Job) -> EpisodeRow:
    """Run an episode and score it. If it crashes, the row says how."""
    started, settings = time.thread_time(), job.settings
    if settings.detector:
        gc.collect()  # The last episode's model is held in a cycle, and they add up to gigabytes.
    try:
        from xiao_hei_vln.episode import run_episode

        # A guess may earn points, and the scorer gives none for "not found".
        settings = _with_local_keys(settings).model_copy(update={"guess": True, "memory_dir": None})
        result = run_episode(
            job.scene,
            job.case.question,
            settings,
            faults=job.faults,
            fault_scale=job.fault_scale,
            seed=job.seed,
            run_dir=job.run_dir,
            world=job.world,
        )
        row = judge(job, result)
    except Exception as error:
        scrub = Scrubber(settings.secrets())
        expected = isinstance(error, XiaoHeiError)
        row = crashed(job, scrub.message(str(error) if expected else repr(error)))
        row.traceback = None if expected else scrub.error(traceback.format_exc())
    row.cpu_seconds = round(time.thread_time() - started, 2)
    return row


def crashed(job: Job, error: str) -> EpisodeRow:
    row = _blank(job)
    row.error, row.lost = error, {"crash": float(row.max_points)}
    row.points_at_1m = 0.0 if row.type == "instruction_following" else None
    return row


def judge(job: Job, result: EpisodeResult) -> EpisodeRow:
    case, scene, track = job.case, job.scene, result.trajectory
    score = score_case(
        case, scene, result.answer, track=track, seconds=result.sim_seconds, tolerance=job.tolerance
    )
    evidence = Evidence(
        result.answer, result.task, result.solution, result.objects, result.reported_ids
    )
    verdict = blame(case, scene, score, evidence)
    parts = result.solution.parts if result.solution else ()
    is_route = case.type == "instruction_following"
    return _blank(job).model_copy(
        update={
            "points": score.points,
            "lost": verdict.lost,
            "reasons": verdict.reasons,
            "stand_ins": needed_stand_ins(case, scene, result.task, result.stand_ins),
            "late": score.late,
            "iou": score.iou,
            "steps_met": score.steps_met,
            "broken": score.broken,
            "chose_right": verdict.chose_right,
            "confidence": result.state.get("confidence") if parts else None,
            "seconds": float(result.sim_seconds),
            "metres": round(tracks.length(track), 3),
            **(_route_measures(job, result) if is_route else {}),
            "collisions": int(result.collisions),
            "model_calls": result.model_calls,
            "fallbacks": result.fallbacks,
            "tokens": result.tokens,
            "answer": result.answer,
            "task": result.task.describe() if result.task else None,
            "track": _thinned(track),
            "decisions": json.loads(json.dumps(list(result.decisions), default=str)),
            "map_png": _drawn(result) if job.draw_map else None,
        }
    )


def _route_measures(job: Job, result: EpisodeResult) -> dict[str, float | None]:
    case, scene, track = job.case, job.scene, result.trajectory
    strict = score_case(
        case, scene, result.answer, track=track, seconds=result.sim_seconds, tolerance=tracks.STRICT
    )
    floor, last = TrueFloor(case.answer, scene), constraints(case.answer)[0][-1]
    stop = tracks.closest_approach(last, true_boxes(scene), tracks.positions(track))
    return {
        "points_at_1m": strict.points,
        "shortest": floor.shortest_route(job.tolerance),
        "shortest_as_near": floor.route_as_near(track, max(job.tolerance, tracks.NEAR)),
        "stop_distance": round(stop, 2) if last.kind == "stop" else None,
        "least_stop": floor.least_stop(),
        "nearest_goal": floor.nearest_goal(),
    }


def _blank(job: Job) -> EpisodeRow:
    return EpisodeRow(
        id=job.id,
        case=job.case.id,
        scene=job.case.scene,
        type=job.case.type,
        question=job.case.question,
        responder=job.settings.responder,
        strategy=job.settings.exploration,
        faults=job.faults,
        fault_scale=job.fault_scale,
        seed=job.seed,
        rooms=job.rooms,
        tolerance=job.tolerance,
        world=job.world,
        max_points=MAX_POINTS[job.case.type],
    )


def _drawn(result: EpisodeResult) -> bytes | None:
    """A picture that fails must not cost the episode its points."""
    try:
        return result.map_png()
    except Exception as error:
        log.warning("The agent's map could not be drawn: %r", error)
        return None


def _thinned(track: Any) -> list[Vec2]:
    points = tracks.positions(track)
    if len(points) > 2:
        points = shapely.get_coordinates(shapely.LineString(points).simplify(0.02))
    return [(round(x, 2), round(y, 2)) for x, y in points.tolist()]


def _with_local_keys(settings: Settings) -> Settings:
    """Keys do not travel to a cluster. Each worker reads its own."""
    if settings.provider == "rules" or settings.secrets():
        return settings
    local = load_settings()
    return settings.model_copy(update={name: getattr(local, name) for name in KEYS})
