"""The graph `chat` of langgraph.json. A thread is a conversation with one simulated robot."""

from __future__ import annotations

import threading
import uuid
from dataclasses import dataclass, field
from typing import Annotated, Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer
from pydantic import Field
from typing_extensions import TypedDict

from xiao_hei_vln.conversation.graph import Talk, TalkInput, build_talk_graph
from xiao_hei_vln.conversation.requests import Reply, Request
from xiao_hei_vln.conversation.turn import Turn
from xiao_hei_vln.episode import Session, WorldOptions
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import TextResponse
from xiao_hei_vln.runtime.responder import Responder
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.studio.state import Setup

MOST_ROBOTS = 4


class ChatOptions(TypedDict, total=False):
    """A run's `configurable`. A change to any but `may_drive` starts a new robot."""

    scene: Annotated[str, Field(description="flat, generated:SEED, or a path.")]
    faults: Annotated[str, Field(description="none, field or robot.")]
    seed: Annotated[int, Field(description="Seeds the faults and the furniture.")]
    world: Annotated[str, Field(description="boxes or furnished.")]
    robot: Annotated[str, Field(description="challenge, rgbd, or a profile's file.")]
    may_drive: Annotated[bool, Field(description="Whether the robot may move.", default=True)]


@dataclass
class _Robot:
    setup: Setup
    session: Session
    name: str = field(default_factory=lambda: uuid.uuid4().hex)
    busy: threading.Lock = field(default_factory=threading.Lock)

    @property
    def responder(self) -> Responder:
        return cast(Responder, self.session.responder)

    def play(self, request: Request) -> Reply:
        with self.busy:
            self.responder.reset()
            turn = Turn(self.responder, request)
            answer = self.session.play(turn, request.line).answer  # in the scene's frame
        if turn.reply is None:
            return Reply(answer=TextResponse(value="Time ran out."))
        return turn.reply.model_copy(update={"answer": answer})

    def close(self) -> None:
        with self.busy:
            self.session.close()


class Robots:
    """One for each thread. The one that was used longest ago makes room for a new one."""

    def __init__(self, most: int = MOST_ROBOTS) -> None:
        self._most, self._lock = most, threading.Lock()
        self._by_thread: dict[str, _Robot] = {}

    def __len__(self) -> int:
        return len(self._by_thread)

    def of(self, config: RunnableConfig) -> _Robot:
        """Raises InputError if the options are bad. The thread then keeps the robot it had."""
        thread, setup = _thread_of(config), _setup_of(config)
        with self._lock:
            earlier = self._by_thread.get(thread)
            robot = earlier if earlier and earlier.setup == setup else _start(setup)
            self._by_thread.pop(thread, None)
            self._by_thread[thread] = robot
            dropped = [self._by_thread.pop(each) for each in list(self._by_thread)[: -self._most]]
        for each in (earlier, *dropped):
            if each and each is not robot:
                each.close()
        return robot


def build_chat_graph(
    robots: Robots | None = None, checkpointer: Checkpointer = None
) -> CompiledStateGraph[Talk, None, TalkInput, Talk]:
    robots = Robots() if robots is None else robots

    def name_of(config: RunnableConfig) -> str | None:
        try:
            return robots.of(config).name
        except InputError:
            return None

    def act(request: Request, config: RunnableConfig) -> Reply:
        try:
            robot = robots.of(config)
        except InputError as error:
            return Reply(answer=TextResponse(value=str(error), rationale="No robot was started."))
        return robot.play(request)

    builder = build_talk_graph(lambda config: robots.of(config).responder, act, name_of)
    builder.context_schema = cast(Any, ChatOptions)  # Studio shows it as a form
    return builder.compile(checkpointer, name="Xiao Hei chat")


def _thread_of(config: RunnableConfig) -> str:
    return str(config["configurable"].get("thread_id"))


def _setup_of(config: RunnableConfig) -> Setup:
    return Setup.of({key: config["configurable"].get(key) for key in ChatOptions.__annotations__})


def _start(setup: Setup) -> _Robot:
    # A memory's folder takes one writer, and there is a robot for each thread.
    settings = setup.settings().model_copy(update={"memory_dir": None})
    if settings.responder == "dummy":
        raise InputError("the dummy responder has fixed outputs, and holds no conversation")
    options = WorldOptions(faults=setup.faults, seed=setup.seed, world=setup.world)
    return _Robot(setup, Session(open_scene(setup.scene), settings, options))


graph = build_chat_graph()
