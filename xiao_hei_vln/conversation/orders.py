"""Orders that are no task: to stop, to stay, and to handle things, which the robot cannot."""

from __future__ import annotations

import re

from xiao_hei_vln.conversation import wording
from xiao_hei_vln.conversation.gist import clauses_of, says_stop
from xiao_hei_vln.conversation.wording import PREPOSITION
from xiao_hei_vln.language.parser.tokens import tokenize

_STOP = re.compile(
    r"(?:(?:no|wait|whoa|hey)[,! ]+)*(?:(?:stop|halt|freeze|cancel|abort|wait|hold on|hold it"
    r"|hang on"
    r"|never ?mind|forget (?:it|that|about it)|stay|stand still|do(?:n't| not) move|that is enough"
    r"|enough)"
    r"(?: (?:it|that|this|moving|driving|looking|searching|everything|immediately|(?:right )?t?here"
    r"|where you are|a (?:sec(?:ond)?|moment)|the (?:search|task|robot)|what you(?:'re"
    r"| are) doing))*"
    r"[,.! ]*)+"
)
# Whatever follows these, the robot stops, unless the words say where: "stop by the sofa".
_STOP_AND_MORE = re.compile(
    r"(?:(?:no|wait|whoa|hey|please|robot|emergency)\W+)*(?:halt|freeze|cancel|abort|pause|stop"
    rf"(?! (?!at once)(?:(?!you|\w+ing\b)[\w.]+ ){{0,3}}(?:{PREPOSITION}|before|from|where"
    rf"|past)\b))\b"
)
_STAY = re.compile(
    r"\b(?:do(?:n't| not) (?:move|drive)|without (?:moving|driving)|stay (?:where you are|put)"
    r"|from memory)\b(?! (?:to|near|between|past|by|through|close|over|on)\b)[,.;:! ]*(?:and "
    r"|but )?",
    re.IGNORECASE,
)
_HANDLING = re.compile(
    r"(?:pick|grab|bring|fetch|carry|put|place|open|close|shut|lock|unlock|clean|tidy|wash|water"
    r"|wipe"
    r"|vacuum|lift|push|pull|throw|pour|make|cook|play|call|send|order|set|sing|hand|give me "
    r"(?:an?|the)"
    r"(?! (?:\w+ )?(?:number|count|total|color|size|height|width|length))"
    r"|get me|hang(?! on)|straighten|switch|plug|fold|empty|fill|feed|charge|fix|dim|climb"
    r"|take (?!the (?:path|way|route)|me|us|yourself|a look)"
    r"|turn (?:on|off|up|down|the|it)|move (?:the|it|that|them)"
    r"|follow me|come (?:here|to me|back)|go (?:back|home|upstairs|downstairs|outside)$)\b"
)
_ORDER = re.compile(r"\w+ (?:up |off |out )?(?:the|that|this|these|those|it|them|me|an?|some)\b")
_LONGEST_STOP = 200  # characters


def is_stop(line: str) -> bool:
    text = line[:_LONGEST_STOP].lower().strip()
    if _STOP_AND_MORE.match(text) or _STOP_AND_MORE.match(wording.plain(text)):
        return True
    is_bare = _STOP.fullmatch(wording.plain(text)) or says_stop(wording.normal(text))
    return len(line) < _LONGEST_STOP and bool(is_bare)


def orders_handling(text: str) -> bool:
    """Whether a clause begins with a verb of handling."""
    parts = (part for clause in clauses_of(text) for part in re.split(r"\band (?:then )?", clause))
    return any(_HANDLING.match(each) and _ORDER.match(each) for each in map(wording.plain, parts))


def is_handling(text: str, line: str) -> bool:
    """Whether it orders something other than looking and driving, in any of its clauses."""
    text = text.removeprefix("and ")
    verb = re.escape(text.partition(" ")[0])
    is_asked_to = re.search(rf"\b(?:can|could|will|would) you {verb} ", wording.normal(line))
    if is_asked_to and tokenize(text)[0].tag in ("WORD", "POSED", "QUALITY"):
        return True
    for clause in re.split(r"[,.;] +| and (?:then )?(?=\w+ (?:the|it|them|me)\b)", text):
        is_order = _ORDER.match(clause)
        is_unknown_verb = (
            is_order and clause is text and tokenize(clause)[0].tag in ("WORD", "POSED")
        )
        if is_unknown_verb or (_HANDLING.match(clause) and (is_order or clause is text)):
            return True
    return False


def without_stay(line: str) -> str | None:
    """The rest of a line that tells the robot not to move. None for any other line."""
    rest, count = _STAY.subn("", line.replace("\u2019", "'"))
    return rest if count else None
