"""Decisions as chat messages. They are for the user to read: no model is ever sent them."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from PIL import Image

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import Call
from xiao_hei_vln.messages import VLMOutput
from xiao_hei_vln.mission.map_picture import map_png
from xiao_hei_vln.models.scrub import Scrubber

# Pictures are kept small, since every later checkpoint carries them.
_WIDTH = 720
_COLORS = 64


def prompt(context: Context, question: str) -> list[AnyMessage]:
    """What the model was sent. For the rules, the same evidence as a model would read it."""
    receipt, situation = context.receipt, context.situation
    if receipt:
        pictures = [_picture(image.jpeg, "JPEG") for image in receipt.images]
        return [SystemMessage(receipt.system), _with_pictures("prompt", receipt.user, pictures)]
    text = context.prompts.decision(situation, []).user if situation else question
    return [HumanMessage(Scrubber(context.settings.secrets()).text(text), name="prompt")]


def tool_call(call: Call, call_id: str, context: Context | None = None) -> AIMessage:
    """With a context, the text also gives each of the model's attempts that failed."""
    attempts = context.receipt.attempts if context and context.receipt else []
    lines = [f"Attempt {n} failed: {a.error}" for n, a in enumerate(attempts, 1) if a.error]
    if context and context.receipt and context.receipt.outage:
        lines = [context.receipt.error or ""]
    if call["fallback"]:
        lines.append(f"The rules decided, because {call['fallback']}.")
    request = {"name": call["tool"], "args": call["args"], "id": call_id}
    return AIMessage("\n".join(lines), name=call["by"], id=call_id, tool_calls=[request])


def tool_result(note: Mapping[str, Any], call_id: str) -> ToolMessage:
    return ToolMessage(note["result"], name=note["tool"], tool_call_id=call_id)


def classification(context: Context, question: str, note: Mapping[str, Any], call_id: str) -> list:
    """`classify` runs its own call, so that is read back from its note."""
    arguments = {**note["args"], "rationale": note["rationale"]}
    call = Call(tool=note["tool"], args=arguments, by=note["by"], fallback=None)
    made = tool_call(call, call_id, context)
    made.content = "\n".join(filter(None, [made.text, note.get("warning")]))
    return [*prompt(context, question), made, tool_result(note, call_id)]


def floor_map(context: Context) -> HumanMessage:
    title = f"The robot's map at {context.tick.seconds:.1f} s"
    return _with_pictures("map", title, [_picture(map_png(context.space, title, width=_WIDTH))])


def answer(output: VLMOutput) -> AIMessage:
    fields = json.dumps(output.model_dump(exclude={"rationale"}), ensure_ascii=False)
    return AIMessage(f"Answer: {fields}\n\n{output.rationale}", name="answer")


def remark(text: str, name: str) -> AIMessage:
    return AIMessage(text, name=name)


def _with_pictures(name: str, text: str, pictures: list[dict[str, Any]]) -> HumanMessage:
    if not pictures:
        return HumanMessage(text, name=name)
    return HumanMessage([{"type": "text", "text": text}, *pictures], name=name)


def _picture(encoded: bytes, kind: str = "PNG") -> dict[str, Any]:
    picture, buffer = Image.open(io.BytesIO(encoded)).convert("RGB"), io.BytesIO()
    picture.thumbnail((_WIDTH, _WIDTH))
    if kind == "PNG":
        picture = picture.quantize(_COLORS, Image.Quantize.FASTOCTREE)
    picture.save(buffer, kind)
    data = base64.b64encode(buffer.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": f"data:image/{kind.lower()};base64,{data}"}}
