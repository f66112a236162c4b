"""From a reply to its valid call, with nothing that the model listed left out."""

from __future__ import annotations

import json

from xiao_hei_vln.models.parsing.repair import (
    MAX_TEXT_CHARACTERS,
    BadReply,
    FoundCall,
    SplitReply,
    find_call,
)
from xiao_hei_vln.models.parsing.validation import validate
from xiao_hei_vln.models.replies import Reply
from xiao_hei_vln.models.request import ModelRequest, ToolCall

_CUT_OFF = "kept what was whole of a reply that was cut off"
_JOINED = "joined a list that was split over several calls or repeated keys"


def read_call(reply: Reply, request: ModelRequest, *, in_text: bool) -> tuple[ToolCall, list[str]]:
    """The call and the repairs that it took. With `in_text`, JSON in the text was asked for.

    Raises:
        BadReply: with the reason, worded for the model.
    """

    def checked(found: FoundCall) -> tuple[ToolCall, list[str]]:
        return validate(found, request), found.repairs

    names = [tool.name for tool in request.tools]
    if (scan := request.scan) is None or reply.cut_off_thinking:
        return checked(find_call(reply, names, in_text=in_text))

    listed = scan(_answer_text(reply))

    def holds_all(args: object) -> bool:
        return scan(json.dumps(args, default=str)).begun >= listed.begun

    if reply.cut_off and listed.whole:
        return checked(FoundCall(names[0], listed.args, [_CUT_OFF]))
    try:
        found = find_call(reply, names, in_text=in_text)
        if holds_all(found.args):
            call, repairs = checked(found)
            if holds_all(call.args):  # validation drops unknown arguments
                return call, repairs
    except SplitReply:
        if not listed.whole:
            raise
    if listed.whole < listed.begun:
        raise BadReply(
            f"only {listed.whole} of its {listed.begun} entries could be read; "
            "make one call, with a separate object for each entry"
        )
    return checked(FoundCall(names[0], listed.args, [_JOINED]))


def _answer_text(reply: Reply) -> str:
    """All that the model wrote after its thinking, wherever the server has filed it."""
    arguments = [args if isinstance(args, str) else json.dumps(args) for _, args in reply.calls]
    parts = [*arguments, reply.refused_call, reply.text.rpartition("</think>")[2]]
    return "\n".join(parts)[:MAX_TEXT_CHARACTERS]
