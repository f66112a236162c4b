"""The order in which to drive an instruction's places, which need not be the order of its words."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import dropwhile, pairwise, takewhile

from xiao_hei_vln.language.parser.tokens import VERBS, Token, at
from xiao_hei_vln.language.task import Step

_MOTION = ("GO", "GOING", "STOP")
_PRO_VERBS = ("doing", "done", "did", "so", "it")
_JOINTS = ("EDGE", "PERIOD", "AND", "ALSO", "THEN", "FIRST")


def name_order(tokens: list[Token], rough: list[Token], *, route: bool) -> list[Token]:
    """Reduce the wordings of order to the cues BEFORE, AFTER, EARLIER and THEN."""
    if not route:
        return tokens
    result: list[Token] = []
    index = 0
    while index < len(tokens):
        token, before = tokens[index], at(result, len(result) - 1)
        verb = at(tokens, index + 1 + (at(tokens, index + 1).text == "first"))
        index += 1
        if token.text == "having" and (verb.tag in _MOTION or verb.text == "done"):
            token = token.retag("AFTER", "")
            if before.tag == "AFTER":
                token = token.through(result.pop())
        elif token.tag == "BEFORE" or token.text == "until":
            # "Not before you pass it" and "don't go there until you pass it" both mean after.
            denial = len(result) - 1 if before.tag == "NOT" else _postponed(result)
            if denial is not None:
                del result[denial]
                token = token.retag("AFTER", "")
        elif token.tag == "WHILE" and before.tag in ("EDGE", "PERIOD") and verb.tag in _MOTION:
            # "As you go to the bed, ..." is "On your way to the bed, ...".
            token = token.retag("BEFORE") if at(tokens, index + 1).tag == "TO" else token
        elif (token.tag, token.value, before.tag) == ("TO", "from", "WORD"):
            token = token.retag("VIA", "") if _goes_to(result) else token
        if token.tag in ("BEFORE", "AFTER") and (end := _placeless_end(tokens, index)):
            token = token.retag("EARLIER" if token.tag == "BEFORE" else "THEN", "")
            token, index = token.through(tokens[end - 1]), end
        elif token.text == "after" and before.tag in _JOINTS and _is_order(token, verb):
            token = token.retag("THEN", "")  # "... and after go to the bed".
        elif token.tag == "AFTER" and not _has_main_clause(tokens, index):
            token = token.retag("AFTER", "last")
        result.append(token)
    return result


def _goes_to(tokens: list[Token]) -> bool:
    """Whether they end in "go to the bed"."""
    tags = [token.tag for token in tokens if token.tag not in ("DET", "WORD", "COLOR", "SIZE")]
    return tags[-2:] == ["GO", "TO"]


def _is_order(token: Token, verb: Token) -> bool:
    """Whether an imperative comes straight after the token, with no "you" dropped in between."""
    return verb.tag in ("GO", "STOP") and _is_finite(verb) and verb.start <= token.end + 1


def _is_finite(verb: Token) -> bool:
    return verb.tag != "GOING" and not verb.text.partition(" ")[0].endswith("ing")


def _has_main_clause(tokens: list[Token], index: int) -> bool:
    """Whether the sentence goes on to another place, after the one that it names next."""
    rest = [*takewhile(lambda token: token.tag != "PERIOD", tokens[index:])]
    named = [*dropwhile(lambda token: token.tag != "WORD", rest)]
    return any(token.tag in (*VERBS, "TO", "THEN") for token in named) or any(
        (first.tag, second.tag) == ("COMMA", "DET") for first, second in pairwise(named)
    )


def _postponed(tokens: list[Token]) -> int | None:
    """Where the "don't" is, if the tokens end in "don't go to X". "Don't go near X" is a ban."""
    verb = next((i for i in reversed(range(len(tokens))) if tokens[i].tag in VERBS), 0)
    denial, token, after = at(tokens, verb - 1), at(tokens, verb), at(tokens, verb + 1)
    arrives = token.tag == "STOP" or token.text in ("visit", "reach") or after.tag == "TO"
    same_sentence = all(each.tag != "PERIOD" for each in tokens[verb:])
    is_denied = (denial.tag, denial.value) == ("AVOID", "not")
    return verb - 1 if is_denied and arrives and same_sentence else None


def _placeless_end(tokens: list[Token], index: int) -> int | None:
    """Where a clause like "(before) you get there" ends. None if it names a place."""
    index += at(tokens, index).tag in _MOTION
    while (token := at(tokens, index)).tag in ("DOES", "THAT", "IS") or token.text in _PRO_VERBS:
        index += 1
    return index if token.tag in ("EDGE", "PERIOD", "COMMA", "GO", "STOP") else None


@dataclass
class _Aside:
    """Words that put steps ahead of one that is told already.

    Attributes:
        index: Where the next step goes.
        cue: The tag that opened it.
        finite: It has a verb of its own, as "after you pass" has and "after passing" has not.
    """

    index: int
    cue: str
    finite: bool = False
    used: bool = False


class Itinerary:
    """Takes an instruction's cues, verbs and steps as they are read, and keeps the steps in order.

    Attributes:
        latest: The last step of a main clause.
        stopped: It was told as a place to stop.
    """

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._steps: list[Step] = []
        self.latest: Step | None = None
        self.stopped = False
        self._added: Step | None = None
        self._first_of_clause: Step | None = None
        self._final: Step | None = None  # Told as the end, so later words go ahead of it.
        self._aside: _Aside | None = None
        self._verb = at([], 0)
        self._since: set[str] = {"PERIOD"}  # The tags since the last step.
        self._opening = ""  # BEFORE or AFTER, while in such a clause ahead of its main clause.
        self._held: list[Step] = []  # Those of an opening "before", until the sentence ends.
        self._in_sentence = 0

    def __len__(self) -> int:
        return len(self._steps) + len(self._held)

    def steps(self) -> list[Step]:
        return self._steps + self._held

    def end_sentence(self) -> None:
        self._steps, self._held = self.steps(), []
        self._aside, self._opening, self._in_sentence = None, "", 0
        self._since.add("PERIOD")

    def joint(self, token: Token) -> None:
        """A comma or an "and"."""
        self._since.add(token.tag)
        aside = self._aside
        if token.tag == "COMMA" and aside and aside.cue == "AFTER" and not aside.used:
            self._aside = None  # It named no place, as in "when you are ready, ...".
        if token.tag == "COMMA" and self._in_sentence and self._opening not in self._since:
            self._opening = ""

    def verb(self, index: int) -> None:
        token, aside, since = self._tokens[index], self._aside, self._since
        finite = _is_finite(token)
        if self._opening not in since and "AND" not in since:
            self._opening = ""
        if aside and not aside.used:
            aside.finite |= finite
        elif aside and finite:
            comma = "COMMA" in since and not (aside.cue in ("EARLIER", "FIRST") and "AND" in since)
            arrives = token.tag == "STOP" and self._verb.tag != "STOP"
            if comma or arrives or "THEN" in since or not aside.finite:
                self._aside = None
        begins = token.value == "start" and at(self._tokens, index + 1).tag not in (*_MOTION, "TO")
        if begins and self._in_main_clause() and "THEN" not in since:
            self._open(self._steps[0], "FIRST")
        self._verb = token
        since.add("VERB")

    def cue(self, index: int) -> None:
        token, before, after = (at(self._tokens, index + step) for step in (0, -1, 1))
        ends = after.tag in ("EDGE", "PERIOD", "AND", "COMMA", "THEN")
        trailing = ends and before.tag in ("WORD", "BACK") and token.text != "but first"
        opens = before.tag in _JOINTS or not self._in_sentence
        if token.tag in ("MEANWHILE", "FIRST", "EARLIER") and trailing:
            self._bring_forward(to_start=token.tag == "FIRST")
        elif token.tag in ("VIA", "MEANWHILE"):
            self.on_the_way()
        elif token.tag == "EARLIER":
            self._open(self._first_of_clause, "EARLIER")
        elif token.tag == "FIRST":
            if self._in_main_clause():
                self._open(self._steps[0], "FIRST")
        elif token.tag == "AFTER" and (before.value == "but" or token.value == "last" or not opens):
            nested, self._aside = self._aside is not None, None
            self._open(self._added if nested else self._first_of_clause, "AFTER")
        elif token.tag in ("BEFORE", "AFTER"):
            self._opening = token.tag if opens else ""
        elif token.tag == "THEN":
            self._then(token, after, trailing)
        self._since.add(token.tag)

    def on_the_way(self) -> None:
        """The next steps lie on the way to the latest."""
        self._open(self.latest, "VIA")

    def add(self, step: Step) -> None:
        since, self._since = self._since, set()
        self._in_sentence += 1
        if self._opening and (told := self._told(step, has_verb="VERB" in since)):
            # "After the sofa, ..." places what follows, and is no second visit.
            index = self._index(told) + (self._opening == "AFTER")
            self._aside = _Aside(index, "FIRST") if index < len(self._steps) else None
            return
        if self._aside is None:
            self._open(self._final, "VIA")
        self._added = step
        if self._opening == "BEFORE":
            self._held.append(step)
        elif self._aside:
            self._steps.insert(self._aside.index, step)
            self._aside.index, self._aside.used = self._aside.index + 1, True
            return
        else:
            self._steps.append(step)
            self._final = step if self._verb.value == "last" else None
        if since & {"VERB", "THEN", "PERIOD"}:
            self._first_of_clause = step
        self.latest, self.stopped = step, self._verb.tag == "STOP"

    def add_last(self, step: Step) -> None:
        self._aside = self._final = None
        self.add(step)

    def _then(self, token: Token, after: Token, trailing: bool) -> None:
        aside = self._aside
        if self._held and self._added is self._held[-1] and self._verb.tag == "AVOID":
            self._steps, self._held = self.steps(), []  # Its main clause was a keep-out.
        if token.value == "last" and trailing:
            self._final = self._added
        elif token.value == "last":
            self._steps, self._held = self.steps(), []
            self._aside = self._final = None
        elif self._added is self._final:
            self._aside = self._final = None
        elif aside:
            # "But first pass the sofa, then the desk" is one list.
            listed = aside.used and aside.finite and after.tag != "TO"
            if not listed or (aside.cue == "AFTER" and "COMMA" in self._since):
                self._aside = None

    def _in_main_clause(self) -> bool:
        return bool(self._steps) and not self._held and not (self._aside and not self._aside.used)

    def _open(self, step: Step | None, cue: str) -> None:
        if (self._aside is None or cue == "FIRST") and (index := self._index(step)) >= 0:
            self._aside = _Aside(index, cue)

    def _index(self, step: Step | None) -> int:
        return next((index for index, each in enumerate(self._steps) if each is step), -1)

    def _told(self, step: Step, *, has_verb: bool) -> Step | None:
        """The step that this one names again. With a verb, any but the latest is a new visit."""

        def is_same(told: Step) -> bool:
            bare = [each.model_copy(update={"clauses": [], "colors": []}) for each in told.anchors]
            return step.anchors in (told.anchors, bare)

        known = self._steps[-1:] if has_verb else self._steps
        return next(filter(is_same, reversed(known)), None)

    def _bring_forward(self, *, to_start: bool) -> None:
        steps = self._steps
        if len(steps) > 1 and steps[-1] is self._added and not self._held:
            steps.insert(0 if to_start else len(steps) - 2, steps.pop())
