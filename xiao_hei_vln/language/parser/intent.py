"""Which kind of question it is. "If you walk to the window, it is the lamp" gives no order."""

from __future__ import annotations

from xiao_hei_vln.language.lexicon import is_known
from xiao_hei_vln.language.lexicon.inflect import singular
from xiao_hei_vln.language.parser.tokens import Token, at, phrase_end
from xiao_hei_vln.messages import QuestionType

_JOINTS = ("EDGE", "PERIOD", "COMMA", "AND", "ALSO", "CLOSE")
_ORDER = ("THEN", "ORD", "NUM", "EARLIER", "MEANWHILE", "AVOID", "GO", "TURN", "PLACE", "MEASURE")
_SUBORDINATE = ("IF", "AFTER", "BEFORE", "WHILE", "THAT", "WHERE")


def classify(tokens: list[Token]) -> QuestionType:
    tags = [token.tag for token in tokens if token.tag != "SKIP"]
    if "COUNT" in tags:
        return "numerical"
    return "instruction_following" if _is_route(tokens, tags) else "object_reference"


def _is_route(tokens: list[Token], tags: list[str]) -> bool:
    tokens = [token for token in tokens if token.tag != "SKIP"]
    orders = [index for index in range(len(tokens)) if _is_order(tokens, index)]
    if orders:
        # Orders that only say where to stand are the opening of a description.
        staging = all(tokens[index].value in ("stance", "enter") for index in orders)
        final = any(tokens[i].tag != "GO" and tokens[i].value != "stance" for i in orders)
        return final or not _points_out(tokens, orders[-1], staging)
    if "FIND" in tags or "IS" in tags or "ITIS" in tags:
        return False
    opening = [token for token in tokens if token.tag not in (*_ORDER, "COMMA", "AFTER", "BEFORE")]
    if at(opening, 0).tag == "GOING":
        return not _points_out(tokens, 0, staging=True)
    # "To the door", and with a verb that we do not know, "Scoot to the door".
    lead = at(tokens, at(tokens, 0).tag == "WORD" and not is_known(singular(tokens[0].value)))
    led = lead.tag in ("TO", "PAST", "AHEAD") and lead.value != "from"
    sequence = any(
        token.tag == "THEN" and at(tokens, index + 1).tag in ("DET", "TO")
        for index, token in enumerate(tokens[1:], 1)
    )
    return led or (sequence and tags[0] not in ("IF", "FACE")) or tags[:1] == ["TURN"]


def _is_order(tokens: list[Token], index: int) -> bool:
    """Whether a verb of motion is in the imperative."""
    token, before = tokens[index], at(tokens, index - 1)
    if token.tag not in ("GO", "STOP", "AVOID") or (token.tag, token.value) == ("AVOID", "not"):
        return False
    after = at(tokens, index + 1)
    if after.tag in ("OF", "PART", "IS") or (token.text == "end" and after.tag != "REL"):
        return False  # It is a noun: "Head of the table".
    if token.tag == "GO" and at(tokens, phrase_end(tokens, index + 1) - 1).value == "1":
        return False  # "Take the left one."
    start = index
    while at(tokens, start - 1).tag not in ("EDGE", "PERIOD", "COMMA"):
        start -= 1
    earlier = [word.tag for word in tokens[start:index]]
    if before.tag == "SELF":
        return not {*_SUBORDINATE, "WORD"} & set(earlier)
    if before.tag in (*_JOINTS, *_ORDER):
        return before.tag != "PLACE" and not (before.tag == "AND" and "IF" in earlier)
    # "After the piano go to the door", and "Jarvis go to the door".
    timed = bool({"AFTER", "BEFORE"} & set(earlier[:1])) and before.tag == "WORD"
    words = [word for word in tokens[start:index] if word.tag == "WORD"]
    addressed = len(words) == len(earlier) and not any(is_known(singular(w.value)) for w in words)
    return timed or addressed or token.tag == "AVOID"


def _points_out(tokens: list[Token], last_order: int, staging: bool) -> bool:
    """Whether the words after the last order single out an object."""
    seen = {singular(token.value) for token in tokens[: last_order + 1] if token.tag == "WORD"}
    for index in range(last_order + 1, len(tokens)):
        token, before = tokens[index], tokens[index - 1]
        if token.tag == "FIND" and (staging or token.value == "pick"):
            return True
        noun = at(tokens, phrase_end(tokens, index) - 1)
        if token.tag == "DET" and before.tag == "GO" and noun.value == "1":
            return True
        is_new = noun.tag == "WORD" and singular(noun.value) not in seen
        if token.tag == "DET" and (staging or is_new):
            copula = before.tag in ("IS", "ITIS") or before.value == "its"
            verbless = not any(later.tag == "IS" for later in tokens[index:])
            if (copula and (staging or token.value == "the")) or (
                before.tag in ("PERIOD", "COMMA", "AND")
                if staging
                else before.tag == "PERIOD" and verbless
            ):
                return True
        if staging and (token.tag == "IS" or token.value == "its"):
            return True
        seen |= {singular(token.value)} if token.tag == "WORD" else set()
    return False
