"""Users' own LangChain chat models take the same path as ours."""

import threading
from contextlib import closing
from typing import Any, TypedDict

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tracers import LangChainTracer
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph

from tests.models.examples import COUNT, request
from tests.models.faults import FAULTS, as_xml
from tests.models.servers import KEY, ModelServer, closed_url
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.settings import Settings

GOOD = AIMessage("", tool_calls=[{"name": COUNT.name, "args": COUNT.args, "id": "1"}])


class Scripted(BaseChatModel):
    reply: Any
    _llm_type = "scripted"

    def bind_tools(self, tools):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=self.reply(run_manager))])


class StrictOpenAI(ChatOpenAI):
    def bind_tools(self, tools, **options):
        return super().bind_tools(tools, strict=True, parallel_tool_calls=False, **options)


def test_an_injected_model_is_ready_at_once_whatever_the_responder():
    client = connect(Settings(), Scripted(reply=lambda _: GOOD))
    assert (client.state(), client.name) == ("ready", "Scripted")
    receipt = client.call(request())
    assert (receipt.call, receipt.status) == (COUNT, "accepted")


def test_a_model_without_tools_is_told_of_them_in_text():
    receipt = connect(Settings(), FakeListChatModel(responses=[as_xml(COUNT)])).call(request())
    assert receipt.call == COUNT
    assert "commit_count" in receipt.system


def test_a_model_that_hangs_is_timed_out():
    release = threading.Event()
    client = connect(Settings(qwen_timeout=0.1), Scripted(reply=lambda _: release.wait(60)))
    assert client.call(request()).cause == "timeout"
    release.set()


@pytest.mark.parametrize("reason", ["length", "MAX_TOKENS"])
def test_a_cut_off_call_never_acts(reason):
    cut = GOOD.model_copy(update={"response_metadata": {"finish_reason": reason}})
    assert connect(Settings(), Scripted(reply=lambda _: cut)).call(request()).call is None


def test_a_model_that_raises_is_an_outage_and_its_key_is_hidden():
    def fail(_):
        raise RuntimeError(f"lost {KEY}")

    receipt = connect(Settings(qwen_api_key=KEY), Scripted(reply=fail)).call(request())
    assert receipt.outage
    assert KEY not in receipt.model_dump_json()


@pytest.mark.parametrize("fault", ["hidden_truncation", "unterminated_arguments", "http_429"])
def test_a_streaming_client_is_made_not_to_stream(fault):
    with ModelServer("vllm", lambda seen: COUNT) as server:
        chat = StrictOpenAI(
            model=server.models[0],
            base_url=f"{server.url}/v1",
            api_key=KEY,
            streaming=True,
            max_tokens=99,
            max_retries=0,
            extra_body={"chat_template_kwargs": {"enable_thinking": False}},
        )
        server.script(FAULTS[fault])
        with closing(connect(Settings(), chat)) as client:
            receipt = client.call(request())
    assert (receipt.call, receipt.retries) == (COUNT, 1)


def test_a_call_is_not_traced_and_not_streamed_by_the_graph_around_it(monkeypatch):
    monkeypatch.setenv("LANGSMITH_ENDPOINT", closed_url())
    handlers: list[BaseCallbackHandler] = []

    def reply(run_manager):
        handlers.extend(run_manager.handlers)
        return GOOD

    class State(TypedDict):
        status: str

    client = connect(Settings(), Scripted(reply=reply))
    graph = StateGraph(State).add_node("ask", lambda _: {"status": client.call(request()).status})
    events = graph.add_edge(START, "ask").compile().stream({}, stream_mode=["messages", "updates"])
    assert list(events) == [("updates", {"ask": {"status": "accepted"}})]

    def asked(name, default=None, **_):
        return "true" if name.startswith("TRACING") else default

    monkeypatch.setattr("langsmith.utils.get_env_var", asked)
    assert client.call(request()).call == COUNT
    assert not [handler for handler in handlers if isinstance(handler, LangChainTracer)]
