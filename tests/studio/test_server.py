"""The real `langgraph dev`, on loopback."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from tests.models.servers import KEY, ModelServer, closed_url
from tests.prompts.reader import read
from tests.studio.harness import COUNT, asked, record
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.studio.registry import SAVES

GRAPH = "xiao_hei"
PATIENCE = 240.0  # seconds


def wait_for(condition, log, process=None):
    until = time.monotonic() + PATIENCE
    while time.monotonic() < until and not (process and process.poll() is not None):
        with contextlib.suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.2)
    pytest.fail(log.read_text()[-4000:])


@contextlib.contextmanager
def dev_server(log):
    """It runs in the test's folder and watches that. conftest turns off all that calls home."""
    sdk = pytest.importorskip("langgraph_sdk")
    pytest.importorskip("langgraph_cli")
    url = closed_url()
    program = Path(sys.executable).with_name("langgraph")
    flags = ["--no-browser", "--host", "127.0.0.1", "--port", url.rpartition(":")[2]]
    with log.open("a") as out:
        process = subprocess.Popen(
            [program, "dev", *flags], stdout=out, stderr=out, start_new_session=True
        )
    try:
        wait_for(lambda: httpx.get(f"{url}/ok", trust_env=False).is_success, log, process)
        with sdk.get_sync_client(url=url, api_key=None, timeout=PATIENCE) as client:
            yield client
    finally:
        process.terminate()  # it writes its threads to disk on the way out
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(60)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run(client, thread, given=None, start=None, pause=True):
    """One run, streamed as Studio asks for it. Returns the checkpoint at which it stopped."""
    events = client.runs.stream(
        thread,
        GRAPH,
        input=given,
        checkpoint_id=start and start["checkpoint"]["checkpoint_id"],
        interrupt_before=["tools"] if pause else None,
        stream_mode=["messages-tuple", "updates"],
    )
    assert [event.data for event in events if event.event == "error"] == []
    return client.threads.get_state(thread)


@pytest.fixture
def log(root, tmp_path, tmp_path_factory):
    """The server's log. The test's folder is made ready for it."""
    config = json.loads((root / "langgraph.json").read_text())
    config["graphs"] = {name: str(root / path) for name, path in config["graphs"].items()}
    (tmp_path / "langgraph.json").write_text(json.dumps(config))
    return tmp_path_factory.mktemp("log") / "server.log"


@pytest.mark.slow
def test_a_recorded_run_is_asked_again_and_edits_take_effect(log, tmp_path, tmp_path_factory):
    """STUDIO_RUN names another run to step through, such as one that the ROS node recorded."""
    outside = tmp_path_factory.mktemp("outside")
    folder = os.environ.get("STUDIO_RUN") or str(record(outside / "run"))
    (outside / "prompts").mkdir()
    (outside / "prompts" / "count.md").write_text("Count with care.")

    def careful(seen):
        mine = ToolCall("go_to_viewpoint", {"viewpoint_id": 1, "rationale": "With care."})
        return mine if "Count with care." in seen.system else read(seen)

    with ModelServer("vllm", careful) as model:
        settings = {k: v for k, v in model.environment().items() if k != "XIAO_HEI_RESPONDER"}
        (tmp_path / ".env").write_text("\n".join(f"{k}={v}" for k, v in settings.items()))
        with dev_server(log) as client:
            thread, other = (client.threads.create()["thread_id"] for _ in range(2))
            stops = [run(client, thread, {"run": folder})]
            while stops[-1]["next"]:
                stops.append(run(client, thread))
            recorded = json.loads((Path(folder) / "answer.json").read_text())["answer"]
            assert stops[-1]["values"]["answer"] == recorded and len(stops) > 3
            assert not model.seen

            edit = {"responder": "qwen", "prompt_dir": str(outside / "prompts")}
            fork = client.threads.update_state(thread, edit, checkpoint=stops[1]["checkpoint"])
            again = run(client, thread, start=fork)["values"]
            asked = [seen for seen in model.seen if "Count with care." in seen.system]
            assert asked[0].images
            calls = [m for m in again["messages"] if m.get("tool_calls")][1:3]
            assert [message["name"] for message in calls] == ["rules", "model"]
            assert calls[1]["tool_calls"][0]["args"]["rationale"] == "With care."

            assert "'secne' is not" in run(client, other, {"secne": "flat"})["values"]["error"]
            run(client, other, {"question": COUNT})
            client.threads.update_state(other, {"task": {"kind": "numerical"}})
            refused = run(client, other)
            assert "has a target" in refused["interrupts"][0]["value"]["refused"]
            edit = {"task": "Count the white pillows on the sofa.", "rationale": "Those."}
            client.threads.update_state(other, edit)
            end = run(client, other, pause=False)["values"]
            assert (end["answer"]["value"], end["rationales"][1]["by"]) == (1, "user")
    assert "Traceback" not in log.read_text()


@pytest.mark.slow
def test_a_conversation_on_the_dev_server(log):
    config = {"configurable": {"scene": "flat", "may_drive": False}}
    with dev_server(log) as client:
        thread = client.threads.create()["thread_id"]
        answers = [
            client.runs.wait(thread, "chat", input={"messages": [line]}, config=config)["reply"]
            for line in ("Find the sofa.", "What colour is it?", "Go to it.")
        ]
        (assistant,) = client.assistants.search(graph_id="chat")
        form = client.assistants.get_schemas(assistant["assistant_id"])["context_schema"]
    assert answers[1]["answer"]["value"] == "blue"
    assert "not allowed" in answers[2]["answer"]["value"]
    assert "scene" in form["properties"] and "Traceback" not in log.read_text()


@pytest.mark.slow
def test_stepping_and_forking_on_the_dev_server(log, cli, tmp_path):
    with ModelServer("vllm", read) as model:
        settings = [f"{name}={value}" for name, value in model.environment().items()]
        (tmp_path / ".env").write_text("\n".join(settings))
        expected = asked(cli, COUNT)

        with dev_server(log) as client:
            assistant = client.assistants.search(graph_id=GRAPH)[0]["assistant_id"]
            form = client.assistants.get_schemas(assistant)["input_schema"]
            assert {"question", "scene", "faults", "run", "prompt_dir"} <= set(form["properties"])
            assert "unknown_fields" not in form["properties"]
            drawn = {node["id"] for node in client.assistants.get_graph(assistant)["nodes"]}
            assert drawn >= {"simulate", "classify", "perceive", "explore", "tools", "commit"}

            thread, other = (client.threads.create()["thread_id"] for _ in range(2))
            refused = run(client, other, {"question": COUNT, "scene": "nowhere"})
            assert "nowhere" in refused["values"]["error"]

            stops = [first := run(client, thread, {"question": COUNT, "scene": "flat"})]
            call = {"tool": "go_to_viewpoint", "args": {"viewpoint_id": 2, "rationale": "Mine."}}
            fork = client.threads.update_state(
                thread, {"call": call}, checkpoint=first["checkpoint"]
            )
            while stops[-1]["next"]:
                stops.append(run(client, thread, start=stops[-1]))
            *paused, end = (stop["values"] for stop in stops)
            assert [values["decisions"] for values in paused] == list(range(end["decisions"]))
            assert (end["answer"], end["rationales"]) == (expected["answer"], expected["decisions"])
            assert {note["by"] for note in end["rationales"]} == {"model"}
            shown = [m for m in end["messages"] if m["name"] not in ("map", "rules")]
            kinds = [message["type"] for message in shown]
            assert kinds[4:-1] == ["system", "human", "ai", "tool"] * len(paused)

            assert any((tmp_path / SAVES).iterdir()) and "Reloading" not in log.read_text()
            (tmp_path / "edited.py").touch()
            wait_for(lambda: log.read_text().count("Application started up") == 2, log)
            assert "Reloading" in log.read_text()
            elsewhere = run(client, thread, start=fork)
            assert elsewhere["values"]["pose"] != paused[1]["pose"]

        with dev_server(log) as client:
            forked = run(client, thread, start=elsewhere, pause=False)["values"]
            assert forked["answer"]["value"] == 2 and forked["rationales"][1]["by"] == "user"
            second = run(client, thread, start=first)
            assert second["values"]["pose"] == paused[1]["pose"]
            again = run(client, thread, start=second, pause=False)["values"]
            assert again["answer"]["value"] == end["answer"]["value"] == 2
            history = client.threads.get_history(thread, limit=1000)

    assert KEY not in json.dumps(history) + log.read_text()
    assert "Traceback" not in log.read_text()
