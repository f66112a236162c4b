"""Tools and requests for the tests of the client."""

import contextlib

from langchain_core.tools import StructuredTool
from pydantic import BaseModel, Field

from tests.models.servers import ModelServer
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.request import ModelRequest, ToolCall


class Count(BaseModel):
    value: int = Field(ge=0, le=1000, description="The count, from 0 to 1000.")
    rationale: str


class Route(BaseModel):
    speed: float
    stops: int
    careful: bool
    steps: list[str]


def _never_run(**_):
    raise AssertionError("the client must not run a tool")


def _tool(name, schema):
    return StructuredTool(name=name, description="Answer.", args_schema=schema, func=_never_run)


TOOLS = [_tool("commit_count", Count), _tool("follow", Route)]
COUNT = ToolCall("commit_count", {"value": 12, "rationale": "A dozen cups."})
ROUTE = ToolCall("follow", {"speed": 0.5, "stops": 2, "careful": True, "steps": ["sofa", "door"]})


def request(**options):
    return ModelRequest("You guide a robot.", "How many cups are there?", TOOLS, **options)


@contextlib.contextmanager
def connected(wire, answer=lambda seen: COUNT, *, server=None, **settings):
    with (
        ModelServer(wire, answer, **(server or {})) as running,
        contextlib.closing(connect(running.settings(**settings))) as client,
    ):
        client.wait_ready(20)
        yield running, client
