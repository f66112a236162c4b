"""Finds the words that place the listener: "facing the window", "if you sit on the sofa".

Each becomes one VIEW token, with the phrase that follows as its anchor. Its value is "facing",
"origin" (looking out from it), "at" (standing by it) or "enter" (coming in by or into it).
"""

from __future__ import annotations

from xiao_hei_vln.language.lexicon import room_kind
from xiao_hei_vln.language.parser.tokens import Token, at, phrase_end

_CONDITIONS = ("IF", "AFTER", "WHILE", "SELF")
_LINKS = ("SKIP", "AHEAD", "TO", "PAST", "REL")
_PLAIN_LINKS = {"on", "in", "near", "front", "end", "middle", "behind", "to", "from", "through", ""}
_PARTS = ("foot", "head", "side", "edge", "base")


def mark_views(tokens: list[Token], *, route: bool) -> list[Token]:
    result: list[Token] = []
    named = False  # The sentence has a noun that "facing ..." could describe.
    index = 0
    while index < len(tokens):
        token, verb = tokens[index], index
        while at(tokens, verb).tag in (*_CONDITIONS, "SKIP") or (
            verb > index and at(tokens, verb).tag == "IS"
        ):
            verb += 1
        lead = {word.tag for word in tokens[index:verb]}
        supposed = bool(lead & {"IF", "AFTER", "WHILE"})
        cue = at(tokens, verb)
        allowed = supposed or not named or cue.value == "look" or cue.tag == "VIEW"
        if route and (cue.tag not in ("FACE", "VIEW") or cue.value == "look"):
            allowed = False
        kind, end = _view_at(tokens, verb, supposed) if allowed else ("", index)
        if kind:
            kind, end = _without_part(tokens, kind, end)
            result.append(token.retag("VIEW", kind).through(tokens[end - 1]))
            index = max(phrase_end(tokens, end), end)
            result += tokens[end:index]
            continue
        if (token.tag == "WORD" and not room_kind(token.value)) or (token.tag, token.value) == (
            "NUM",
            "1",
        ):
            named = True
        elif token.tag == "PERIOD":
            named = False
        result += tokens[index : max(verb, index + 1)]
        index = max(verb, index + 1)
    return result


def _view_at(tokens: list[Token], index: int, supposed: bool) -> tuple[str, int]:
    """The kind of view that begins here, if any, and where its anchor begins."""
    cue = at(tokens, index)
    if cue.tag == "FACE":
        return "facing", index + 1 + (at(tokens, index + 1).tag == "REL")
    if cue.tag in ("VIEW", "AVERTED") or (cue.tag, cue.value) == ("TO", "from"):
        return "origin", index + 1
    moves = (
        cue.tag in ("GO", "GOING") and at(tokens, phrase_end(tokens, index + 1) - 1).value != "1"
    )
    if not (moves or cue.value == "stance" or (supposed and cue.tag == "REL")):
        return "", index
    end = index + (cue.tag != "REL")
    while at(tokens, end).tag in _LINKS:
        end += 1
    links = [token.value for token in tokens[index:end] if token.tag in ("TO", "PAST", "REL")]
    if not set(links) <= _PLAIN_LINKS:
        return "", index
    if moves:
        if cue.value == "enter" or {"in", "through"} & set(links):
            return "enter", end
        return ("origin" if "from" in links else "at") if links else "", end
    if not supposed and at(tokens, phrase_end(tokens, end)).tag == "IS":
        return "", index  # "Sitting on the desk is a lamp."
    return ("origin" if links[-1] in ("on", "in") else "at") if links else "", end


def _without_part(tokens: list[Token], kind: str, end: int) -> tuple[str, int]:
    """To look from the foot of the bed is to stand at the bed."""
    noun = end + (at(tokens, end).tag == "DET")
    if at(tokens, noun).tag == "REL" and at(tokens, noun).value in ("front", "end"):
        return "facing" if kind == "facing" else "at", noun + 1
    link = at(tokens, noun + 1)
    if at(tokens, noun).value in _PARTS and (link.tag in ("OF", "PART") or link.value == "end"):
        return "facing" if kind == "facing" else "at", noun + 2
    return kind, end
