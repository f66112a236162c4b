"""Decisions as chat messages. They are for the user to read: no model is ever sent them."""

from __future__ import annotations

import base64
import io
import json
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from PIL import Image

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.messages import VLMOutput
from xiao_hei_vln.mission.map_picture import map_png
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.models.scrub import Scrubber
from xiao_hei_vln.policy.decisions import Call
from xiao_hei_vln.prompts.situation import Situation

# Pictures are kept small, since every later checkpoint carries them.
_WIDTH = 720
_COLORS = 64


def prompt(context: Context, state: State, receipt: Receipt | None) -> list[AnyMessage]:
    """What the model was sent. For the rules, the same evidence as a model would read it."""
    if receipt:
        return sent(receipt)
    situation, look = state.get("situation"), context.observations.latest_look
    text = state["question"]
    if situation:
        text = context.policy.prompts.decision(Situation.model_validate(situation), []).user
    pictures = [look.frame.rgb()] if situation and look and context.policy.shows_images else []
    return request(None, Scrubber(context.settings.secrets()).text(text), pictures)


def sent(receipt: Receipt) -> list[AnyMessage]:
    pictures = [np.asarray(Image.open(io.BytesIO(image.jpeg))) for image in receipt.images]
    return request(receipt.system, receipt.user, pictures)


def request(system: str | None, user: str, pictures: Sequence[np.ndarray]) -> list[AnyMessage]:
    parts = [_picture(Image.fromarray(np.ascontiguousarray(rgb)), "JPEG") for rgb in pictures]
    message = _with_pictures("prompt", user, parts)
    return [SystemMessage(system), message] if system else [message]


def tool_call(
    call: Call, call_id: str, receipt: Receipt | None = None, warning: str | None = None
) -> AIMessage:
    """With a receipt, the text also gives each of the model's attempts that failed."""
    attempts = receipt.attempts if receipt else []
    lines = [f"Attempt {n} failed: {a.error}" for n, a in enumerate(attempts, 1) if a.error]
    if receipt and receipt.outage:
        lines = [receipt.error or ""]
    if call["fallback"]:
        lines.append(f"The rules decided, because {call['fallback']}.")
    text = "\n".join(filter(None, [*lines, warning]))
    made = {"name": call["tool"], "args": call["args"], "id": call_id}
    return AIMessage(text, name=call["by"], id=call_id, tool_calls=[made])


def tool_result(note: Mapping[str, Any], call_id: str) -> ToolMessage:
    return ToolMessage(note["result"], name=note["tool"], tool_call_id=call_id)


def logged_call(note: Mapping[str, Any], receipt: Receipt | None = None) -> list[AnyMessage]:
    """A call that has already run, and its result, read back from its note."""
    arguments, call_id = {**note["args"], "rationale": note["rationale"]}, new_id()
    call = Call(tool=note["tool"], args=arguments, by=note["by"], fallback=None)
    return [tool_call(call, call_id, receipt, note.get("warning")), tool_result(note, call_id)]


def floor_map(space: Workspace) -> HumanMessage:
    title = f"The robot's map at {space.state['seconds']:.1f} s"
    picture = Image.open(io.BytesIO(map_png(space, title, width=_WIDTH)))
    return _with_pictures("map", title, [_picture(picture, "PNG")])


def failure(reason: str) -> dict[str, Any]:
    """The update that ends an episode with no answer."""
    return {"error": reason, "messages": [remark(reason, "error")]}


def new_id() -> str:
    return f"call_{uuid.uuid4().hex[:12]}"


def answer(output: VLMOutput) -> AIMessage:
    fields = json.dumps(output.model_dump(exclude={"rationale"}), ensure_ascii=False)
    return AIMessage(f"Answer: {fields}\n\n{output.rationale}", name="answer")


def remark(text: str, name: str) -> AIMessage:
    return AIMessage(text, name=name)


def _with_pictures(name: str, text: str, pictures: list[dict[str, Any]]) -> HumanMessage:
    if not pictures:
        return HumanMessage(text, name=name)
    return HumanMessage([{"type": "text", "text": text}, *pictures], name=name)


def _picture(picture: Image.Image, kind: str) -> dict[str, Any]:
    picture, buffer = picture.convert("RGB"), io.BytesIO()
    picture.thumbnail((_WIDTH, _WIDTH))
    if kind == "PNG":
        picture = picture.quantize(_COLORS, Image.Quantize.FASTOCTREE)
    picture.save(buffer, kind)
    data = base64.b64encode(buffer.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": f"data:image/{kind.lower()};base64,{data}"}}
