"""Studio's input and state: the agent's own keys, and around them the world's."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, cast, get_args, get_type_hints

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.runtime.migration import RENAMED, renamed
from xiao_hei_vln.settings import ResponderName, Settings, load_settings

# The server stores the whole list again at each change. Older messages stay in older checkpoints.
MOST_MESSAGES = 160

_AGENT_TYPES = get_type_hints(State)
_MAY_BE_NONE = {name for name, kind in _AGENT_TYPES.items() if type(None) in get_args(kind)}


class Refused(InputError):
    """An edit that cannot take effect. Nothing has changed, so it can be corrected."""


class EpisodeInput(TypedDict, total=False):
    """One question in the simulator, or a recording."""

    question: Annotated[str, Field(description="What to count, find or drive.")]
    scene: Annotated[str, Field(description="flat, generated:SEED, or a path.")]
    responder: Annotated[ResponderName, Field(description="Who decides.")]
    faults: Annotated[str, Field(description="none, field or robot.")]
    seed: Annotated[int, Field(description="Seeds the faults and the furniture.")]
    run: Annotated[str, Field(description="A recorded run's folder or a bag, in place of a scene.")]
    prompt_dir: Annotated[str, Field(description="A folder of prompts that replace ours.")]
    world: Annotated[str, Field(description="boxes or furnished.")]
    robot: Annotated[str, Field(description="challenge, rgbd, or a profile's file.")]
    unknown_fields: SkipJsonSchema[list[str]]


def screened(given: Any) -> Any:
    """List the unknown fields, and blank those that the thread's last episode must not lend."""
    if not isinstance(given, dict):
        return given
    blanks: tuple[str, ...] = ("run",) if given.get("scene") else ()
    if given.get("run"):
        blanks = ("question", "scene", "responder", "prompt_dir")
    unknown = [str(name) for name in given if name not in Setup.model_fields]
    return {**dict.fromkeys(blanks), **given, "unknown_fields": unknown}


def add_recent(before: Any, added: Any) -> Any:
    return cast(list, add_messages(before, added))[-MOST_MESSAGES:]


if TYPE_CHECKING:
    AgentState = State
else:
    # With no reducers, so that a person's edit replaces a value. The first release's names stay,
    # so that its checkpoints can still be read.
    AgentState = TypedDict("AgentState", _AGENT_TYPES | dict.fromkeys(RENAMED, Any), total=False)


class EpisodeState(AgentState, total=False):
    """The agent's state, the input, and what came of the episode.

    Attributes:
        rationale: The user's reason for an edit. It is cleared once it has been logged.
        moment: The name of the save that holds this checkpoint's world and maps.
        played: How many of a recorded run's decisions have been shown. None for any other world.
        second_call: What came of asking a recorded decision again.
        answer: The final answer as the robot gave it. `output` is what `commit` proposed.
        error: Why the episode ended with no answer.
    """

    scene: str
    responder: ResponderName
    faults: str
    seed: int
    run: str
    prompt_dir: str
    world: str
    robot: str
    unknown_fields: list[str]
    messages: Annotated[list[AnyMessage], add_recent]
    rationale: str | None
    moment: str | None
    played: int | None
    second_call: dict[str, Any] | None
    answer: dict[str, Any] | None
    sim_seconds: float
    collisions: int
    error: str | None


class Setup(BaseModel):
    """The input, checked."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True)

    question: str = ""
    scene: str | None = None
    responder: ResponderName | None = None
    faults: str = "none"
    seed: int = 0
    run: str | None = None
    prompt_dir: str | None = None
    robot: str | None = None
    world: str = "boxes"

    @field_validator("responder", "faults", "world", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("scene", "run", "prompt_dir")
    @classmethod
    def _home(cls, value: str | None) -> str | None:
        return value and os.path.expanduser(value)

    @classmethod
    def of(cls, state: Mapping[str, Any]) -> Setup:
        """A form sends a field that was left blank as null or as an empty string."""
        given = {name: state.get(name) for name in cls.model_fields}
        try:
            return cls.model_validate({k: v for k, v in given.items() if v not in (None, "")})
        except ValidationError as error:
            problem = error.errors()[0]
            raise Refused(f"{problem['loc'][0]}: {problem['msg']}") from None

    def fixed(self) -> dict[str, Any]:
        """What a fork cannot change."""
        return self.model_dump(exclude={"responder", "prompt_dir"})

    def settings(self) -> Settings:
        settings = load_settings(
            responder=self.responder, prompt_dir=self.prompt_dir, robot=self.robot
        )
        urls = settings.qwen_vllm_base_url, settings.qwen_ollama_base_url
        if settings.provider == "qwen" and not any(urls):
            raise Refused(
                "Studio does not start vLLM, since each fork would start another. "
                "Set XIAO_HEI_QWEN_VLLM_BASE_URL or XIAO_HEI_QWEN_OLLAMA_BASE_URL"
            )
        return settings


def agent_view(stored: Mapping[str, Any]) -> State:
    """All that the agent's nodes are handed. It names neither the scene nor the save."""
    if stored.get("provisional") is None:  # not classified yet, unless by the user
        return cast(
            State, {name: stored[name] for name in ("question", "task") if stored.get(name)}
        )
    state = stored if stored.get("state_version") else renamed(stored)
    kept = (name for name in _AGENT_TYPES if name in state)
    return cast(State, {k: state[k] for k in kept if state[k] is not None or k in _MAY_BE_NONE})


def cleared(state: Mapping[str, Any]) -> dict[str, Any]:
    """An update that blanks what an earlier episode left on the thread: no key can be deleted."""
    staying = {*Setup.model_fields, "messages"}
    return {name: None for name in state if name not in staying}
