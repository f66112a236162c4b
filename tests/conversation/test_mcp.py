"""`xiao-hei mcp`, through the SDK's own client."""

import base64
import io
import json
import sys
import threading
from contextlib import closing

import anyio
import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from xiao_hei_vln.cli import mcp_server, partners
from xiao_hei_vln.cli.turn_queue import MOST_TURNS, TurnQueue
from xiao_hei_vln.errors import XiaoHeiError

ENDLESS = {"question": "Find the piano."}


def test_a_real_client_asks_gets_progress_and_cancels(root, tmp_path):
    command = StdioServerParameters(
        command=sys.executable,
        args=["-m", "xiao_hei_vln", "mcp"],
        env={"PYTHONPATH": str(root), "OPENBLAS_NUM_THREADS": "1", "LANGSMITH_TRACING": "false"},
        cwd=tmp_path,
    )
    strays = []

    async def note_stray(message):
        if isinstance(message, Exception):  # a line of standard output that is not protocol
            strays.append(message)

    async def call(client, tool, **arguments):
        result = await client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def interrupt(client, how):
        """Ask what takes long, and call `how` at the second report of the robot's work."""
        at_work, progress, results = anyio.Event(), [], []

        async def on_progress(value, total, message):
            progress.extend([value] * ("at work" in message))
            if len(progress) == 2:
                at_work.set()

        async def ask():
            results.append(await client.call_tool("ask", ENDLESS, progress_callback=on_progress))

        async with anyio.create_task_group() as group:
            group.start_soon(ask)
            await at_work.wait()
            await how(group)
        assert progress[0] < progress[1]
        return results

    async def talk():
        async with Client(command, message_handler=note_stray) as client:
            tools = {tool.name for tool in (await client.list_tools()).tools}
            assert tools == {"ask", "list_objects", "show_object", "stop"}

            async def cancel(group):
                group.cancel_scope.cancel()

            assert await interrupt(client, cancel) == []
            await call(client, "list_objects")  # it waits for the cancelled turn to end
            (stopped,) = await interrupt(client, lambda _: call(client, "stop"))
            assert stopped.structured_content["answer"]["value"] == "Stopped."
            assert len(list(tmp_path.glob("runs/2*/session.json"))) == 2
            assert not list(tmp_path.glob("runs/2*/answer.json"))

            assert (await call(client, "ask", question="Is there a sofa?"))["answer"]["value"]
            objects = (await call(client, "list_objects"))["objects"]
            sofa = next(row for row in objects if row["label"] == "sofa")
            picture = (await client.call_tool("show_object", {"object_id": sofa["id"]})).content[1]
            assert Image.open(io.BytesIO(base64.b64decode(picture.data))).format == "PNG"
            absent = await call(client, "show_object", object_id=99_999)
            assert absent["answer"]["kind"] == "not_found"
            refused = await client.call_tool("ask", {"question": "x" * 3000})
            assert refused.is_error and "at most 2,000" in refused.content[0].text

    async def within_time():
        with anyio.fail_after(300):
            await talk()

    anyio.run(within_time)
    assert strays == []


class Busy:
    """A partner that works on every line but "stop" until it is cancelled."""

    def __init__(self):
        self.lines, self.began = [], threading.Event()

    def say(self, line, *, on_tick, cancelled, may_drive):
        self.lines.append(line)
        self.began.set()
        while line != "stop" and not cancelled():
            threading.Event().wait(0.005)
        return {}

    def close(self):
        self.lines.append("closed")


def test_a_stop_gets_past_a_full_queue_and_drops_what_waits():
    partner = Busy()
    with closing(TurnQueue(partner, may_drive=True)) as turns:
        waiting = [turns.add(f"Go to chair {i}") for i in range(MOST_TURNS)]
        partner.began.wait()
        with pytest.raises(XiaoHeiError, match="waiting for the robot"):
            turns.add("Go to the bed")
        turns.add("stop").said.result()
    assert partner.lines == ["Go to chair 0", "stop", "closed"]
    assert "before it began" in str(waiting[1].said.exception())


@pytest.mark.parametrize(
    ("flags", "drives"), [([], True), (["--node"], False), (["--node", "--allow-motion"], True)]
)
def test_a_real_robot_moves_only_if_that_is_allowed(cli, monkeypatch, flags, drives):
    served = []
    monkeypatch.setattr("xiao_hei_vln.cli.mcp.open_partner", lambda *_, node: Busy())
    monkeypatch.setattr(mcp_server, "serve", lambda _, may_drive: served.append(may_drive))
    assert cli("mcp", *flags)[0] == 0 and served == [drives]


def test_bad_starts_name_their_cause(cli, monkeypatch):
    monkeypatch.setattr(partners, "require_ros", pytest.fail)
    status, out, error = cli("mcp", "--node", "--memory", "kept")
    assert (status, out) == (2, "") and "`xiao-hei node` itself" in error
    monkeypatch.setitem(sys.modules, "mcp.server.mcpserver", None)
    status, out, error = cli("mcp")
    assert (status, out) == (2, "") and 'pip install ".[mcp]"' in error
