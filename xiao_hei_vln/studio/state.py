"""The episode's input and state: the agent's own keys, and around them the simulator's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired, cast, get_args, get_type_hints

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from typing_extensions import TypedDict

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.language.parse import check_question
from xiao_hei_vln.settings import ResponderName

# The server stores the whole list again at each change. Older messages stay in older checkpoints.
MOST_MESSAGES = 160

_AGENT_TYPES = get_type_hints(State)
_MAY_BE_NONE = {name for name, kind in _AGENT_TYPES.items() if type(None) in get_args(kind)}


class EpisodeInput(TypedDict):
    """One question in the simulator."""

    question: Annotated[str, Field(description="What to count, find or drive.")]
    scene: NotRequired[Annotated[str, Field(description="flat, generated:SEED, or a path.")]]
    responder: NotRequired[Annotated[ResponderName, Field(description="Who decides.")]]
    faults: NotRequired[Annotated[str, Field(description="none or field.")]]
    seed: NotRequired[Annotated[int, Field(description="Seeds the faults.")]]


def add_recent(before: Any, added: Any) -> Any:
    return cast(list, add_messages(before, added))[-MOST_MESSAGES:]


class EpisodeState(State, total=False):
    """The agent's state, the input, and what came of the episode.

    Attributes:
        moment: The name of the save that holds this checkpoint's world and maps.
        answer: The final answer as the robot gave it. `output` is what `commit` proposed.
        error: Why the episode ended with no answer.
    """

    scene: str
    responder: ResponderName
    faults: str
    seed: int
    messages: Annotated[list[AnyMessage], add_recent]
    moment: str | None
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

    @field_validator("responder", "faults", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @classmethod
    def of(cls, state: Mapping[str, Any]) -> Setup:
        """A form sends a field that was left blank as null or as an empty string."""
        given = {name: state.get(name) for name in cls.model_fields}
        try:
            setup = cls.model_validate({k: v for k, v in given.items() if v not in (None, "")})
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"{problem['loc'][0]}: {problem['msg']}") from None
        return setup.model_copy(update={"question": check_question(setup.question)})


def agent_view(state: Mapping[str, Any]) -> State:
    """All that the agent's nodes are handed. It names neither the scene nor the save."""
    if state.get("provisional") is None:  # not classified yet
        return State(question=state["question"])
    kept = (name for name in _AGENT_TYPES if name in state)
    return cast(State, {k: state[k] for k in kept if state[k] is not None or k in _MAY_BE_NONE})


def cleared(state: Mapping[str, Any]) -> dict[str, Any]:
    """An update that blanks what an earlier episode left on the thread: no key can be deleted."""
    staying = {*Setup.model_fields, "messages"}
    return {name: None for name in state if name not in staying}
