"""Who answers from true boxes: the rules, the dummy, or a model with no help from either."""

from __future__ import annotations

import hashlib
import logging
import threading
import time
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from xiao_hei_vln.errors import InputError, XiaoHeiError
from xiao_hei_vln.evals.core.printing import printable
from xiao_hei_vln.evals.offline.predictions import Prediction
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.grounding.solution import Grounding
from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.messages import NumericalResponse, ObjectReferenceResponse, Vector3, VLMOutput
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.pacing import RateLimit
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Case, Scene
from xiao_hei_vln.settings import Settings

if TYPE_CHECKING:
    from xiao_hei_vln.models.client import ModelClient

log = logging.getLogger(__name__)

WARM_UP_SECONDS = 900.0
# How long an outage may last before the run stops, to be resumed later.
PATIENCE_SECONDS = 45.0
_HOPELESS = ("key", "model", "tools", "quota")


class Rules:
    name = "rules"

    def predict(self, case: Case, scene: Scene) -> Prediction:
        try:
            return _row(case, self.name, self._answer(case, scene))
        except Exception as error:
            return _row(case, self.name, None, error=_failure(case, error))

    def _answer(self, case: Case, scene: Scene) -> VLMOutput:
        task = parse_question(case.question)
        solution = solve(task, scene.objects)
        found = solution.target
        if found is None or task.target is None:
            raise InputError("the question was read as an instruction")
        reading = task.target.describe()
        if unused := [*task.unparsed, *solution.unused]:
            reading += f" (not used: {'; '.join(unused)})"
        if task.kind == "numerical":
            ids = [object_id for candidate in found.chosen for object_id in candidate.object_ids]
            return NumericalResponse(value=len(found.chosen), rationale=f"{reading}: {ids}")
        if not found.candidates:
            raise InputError(f"no object fits {reading}")
        best = (found.chosen or found.candidates)[0]
        rationale = f"{reading}: {best.why}".removesuffix(": ")
        if place := solution.places.get(best.object_ids[0]):
            return _reference(place, rationale)
        return _box_of(scene, best.object_ids[0], rationale)


class Dummy(Rules):
    """A wiring check."""

    name = "dummy"

    def _answer(self, case: Case, scene: Scene) -> VLMOutput:
        if case.type == "numerical":
            return NumericalResponse(value=5)
        return _reference(SceneObject(0, "dummy", Box((1.0, 0.0, 0.5), (1.0, 1.0, 1.0))), None)


class Model:
    """Threads may share one.

    Attributes:
        stopped: Why no further call is worth making, once that is so.
    """

    def __init__(
        self, settings: Settings, near_threshold: float, rpm: float | None, max_tokens: int | None
    ) -> None:
        from xiao_hei_vln.evals.offline.scene_prompt import ScenePrompts

        self._prompts = ScenePrompts(settings.prompt_dir, near_threshold)
        gemini = settings.provider == "gemini"
        # Gemini's client keeps its own limit, which covers retries too.
        self._rate = RateLimit(None if gemini else rpm)
        client = connect(settings.model_copy(update={"gemini_rpm": rpm or settings.gemini_rpm}))
        assert client is not None
        self._client: ModelClient = client
        try:
            if not client.wait_ready(WARM_UP_SECONDS):
                raise XiaoHeiError(client.problem() or f"{client.name} is not ready")
        except BaseException:
            client.close()
            raise
        room = client.context_tokens - client.max_output_tokens
        self._budget = min(room, max_tokens or room)
        self.name = f"{client.name}, prompts {self._prompts.hash}, near {near_threshold:g} m"
        self.reply_tokens = client.max_output_tokens
        self.stopped: str | None = None
        self._closed = threading.Event()
        self._failing_since: float | None = None
        self._digest = lru_cache(64)(_scene_digest)

    def key(self, case: Case, scene: Scene) -> str:
        given = repr((self.name, self._budget, case.type, case.question, self._digest(scene)))
        return hashlib.sha256(given.encode()).hexdigest()[:20]

    def tokens(self, case: Case, scene: Scene) -> int:
        try:
            return self._prompts.pose(case, scene, self._budget).tokens
        except Exception:  # `predict` says why
            return 0

    def predict(self, case: Case, scene: Scene) -> Prediction:
        try:
            return self._predict(case, scene)
        except Exception as error:
            why = _failure(case, error)
            return _row(case, self.name, None, error=why, key=self.key(case, scene))

    def _predict(self, case: Case, scene: Scene) -> Prediction:
        facts: dict[str, Any] = {"key": self.key(case, scene)}
        try:
            posed = self._prompts.pose(case, scene, self._budget)
        except InputError as error:
            return _row(case, self.name, None, error=str(error), outage=True, **facts)
        facts |= {"cut": posed.cut, "target_lost": posed.cut and _lost(case, scene, posed.shown)}
        self._await_turn()
        if self.stopped:
            return _row(case, self.name, None, error="not asked", outage=True, **facts)
        receipt = self._client.call(posed.request)
        facts |= {"tokens": receipt.tokens, "repaired": receipt.status == "repaired"}
        now = time.monotonic()
        self._failing_since = (self._failing_since or now) if receipt.outage else None
        if receipt.cause in _HOPELESS or now - (self._failing_since or now) > PATIENCE_SECONDS:
            self.stopped = self.stopped or receipt.error
        if receipt.call is None:
            return _row(case, self.name, None, error=receipt.error, outage=receipt.outage, **facts)
        args = receipt.call.args
        answer: VLMOutput
        if receipt.call.name == "commit_count":
            answer = NumericalResponse(value=args["value"], rationale=args["rationale"])
        else:
            answer = _box_of(scene, args["object_id"], args["rationale"])
        return _row(case, self.name, answer, **facts)

    def close(self) -> None:
        self.stopped = self.stopped or "interrupted"
        self._closed.set()
        self._client.close()

    def _await_turn(self) -> None:
        """The client skips a failing server for a while, and that would fail every row at once."""
        while not self.stopped and (self._client.state() != "ready" or self._rate.take()):
            if self._client.state() != "ready":
                self._failing_since = self._failing_since or time.monotonic()
                if time.monotonic() - self._failing_since > PATIENCE_SECONDS:
                    self.stopped = self._client.problem()
            self._closed.wait(0.05)


def _failure(case: Case, error: Exception) -> str:
    """Why a row has no answer. A fault of ours costs that row alone, and is warned of."""
    if isinstance(error, InputError):
        return str(error)
    why = printable(f"Xiao Hei failed on this row ({type(error).__name__}: {error!s:.200})")
    log.warning("%s: %s", printable(case.id), why)
    return why


def _lost(case: Case, scene: Scene, shown: frozenset[int]) -> bool:
    """For the report only. A count's key names no objects, so the rules say which they are."""
    if case.type == "object_reference":
        return case.answer["object_id"] not in shown
    try:
        counted = solve(parse_question(case.question), scene.objects).target or Grounding()
    except Exception:  # the model's answer does not depend on the rules
        return False
    return any(not shown.issuperset(candidate.object_ids) for candidate in counted.chosen)


def _scene_digest(scene: Scene) -> str:
    objects = [(o.object_id, o.label, o.box, o.color_name) for o in scene.objects]
    return hashlib.sha256(repr(objects).encode()).hexdigest()


def _box_of(scene: Scene, object_id: int, rationale: str) -> ObjectReferenceResponse:
    return _reference(next(o for o in scene.objects if o.object_id == object_id), rationale)


def _reference(item: SceneObject, rationale: str | None) -> ObjectReferenceResponse:
    return ObjectReferenceResponse(
        label=item.label,
        object_id=item.object_id,
        center=Vector3.of(item.box.center),
        size=Vector3.of(item.box.size),
        heading=item.box.heading,
        rationale=rationale,
    )


def _row(case: Case, predictor: str, answer: VLMOutput | None, **facts: Any) -> Prediction:
    return Prediction(
        scene=case.scene, question=case.question, prediction=answer, predictor=predictor, **facts
    )
