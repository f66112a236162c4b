"""Reads an instruction into steps, in the order in which to drive them, and keep-outs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from xiao_hei_vln.language.lexicon import is_known, room_kind
from xiao_hei_vln.language.lexicon.nouns import ABSTRACT
from xiao_hei_vln.language.parser.grammar import qualify, read
from xiao_hei_vln.language.parser.order import Itinerary
from xiao_hei_vln.language.parser.target import PRONOUNS, name_stand_ins
from xiao_hei_vln.language.parser.tokens import PHRASE_STARTS, VERBS, Token, at
from xiao_hei_vln.language.task import SIDES, SPOT, START, Clause, Phrase, Step, View

MAX_STEPS = 30
_JOINTS = ("EDGE", "PERIOD", "AND", "ALSO", "THEN", "FIRST")
_ORDERING = ("THEN", "FIRST", "BEFORE", "AFTER", "EARLIER", "VIA", "MEANWHILE", "WHILE")
_LEADS = (*VERBS, "TO", "REL", "PAST", "VIA", "PATH", "BETWEEN")
_HARMLESS = ("TO", "REL", "PAST", "PATH", "IT", "IS", "DOES", "THAT", "SELF", "OF")
_BY_THE_OBJECT = ("on", "in", "near", "below", "front", "far")  # These only say to be near it.


@dataclass
class Route:
    steps: list[Step] = field(default_factory=list)
    avoid: list[Step] = field(default_factory=list)
    unread: list[Token] = field(default_factory=list)


class RouteReader:
    """One pass over the tokens. Cue words set what the next place is for and where it belongs."""

    def __init__(self, tokens: list[Token], *, avoiding: bool = False) -> None:
        self._tokens = tokens
        self._route = Route()
        self._avoiding = avoiding
        self._fresh_ban = avoiding  # A ban with no place yet also governs the verb after it.
        self._order = Itinerary(tokens)
        self._added: Step | None = None  # The last place read, be it a step or a keep-out.
        self._view: tuple[View, list[Token]] | None = None

    def read(self) -> Route:
        index = 0
        while index < len(self._tokens):
            index = self._advance(index)
        route = self._route
        route.steps = self._order.steps()
        self._apply_view()
        if route.steps and route.steps[-1].kind == "near":
            route.steps[-1].kind = "stop"
        return route

    def _advance(self, index: int) -> int:
        token, after = self._tokens[index], at(self._tokens, index + 1)
        if token.tag == "ITIS" and self._added:
            # "Go to the chair. It is by the window."
            parts, end = read("clauses", self._tokens, index + 1 + (after.tag == "IS"))
            if parts and not any(word.value in PRONOUNS for word in self._tokens[index:end]):
                self._added.anchors[-1] = qualify(self._added.anchors[-1], parts)
                name_stand_ins(self._added.anchors[-1])
                return end
        if token.text in ("leave", "exit") and room_kind(at(self._tokens, index + 2).value):
            return self._skip(index, index + 1)  # Going on to the next place does that.
        if token.tag == "VIEW":
            return self._read_view(index)
        if (token.tag, token.value) == ("PLACE", "behind") and after.tag in ("TO", "PAST", "REL"):
            return index + 1  # "... and back to the door".
        if token.tag == "BETWEEN" or token.tag in PHRASE_STARTS:
            return self._place(index)
        if token.tag == "REL" and token.value not in _BY_THE_OBJECT:
            return self._place_by(index)
        banned_stop = token.tag == "STOP" and self._fresh_ban
        if token.tag in ("CUT", "IF", "EXCEPT") or banned_stop:
            self._avoiding = self._fresh_ban = False
            return self._skip(index - banned_stop, index + 1)
        denied = token.tag == "NOT" or (token.tag, token.value) == ("HAS", "not")
        if denied and after.tag in ("GOING", "GO", "PAST", "VIA", "BETWEEN", "PATH"):
            self._avoiding = self._fresh_ban = True
        elif token.tag == "REL" and token.value == "far":
            self._avoiding = True
        elif token.tag in VERBS:
            self._verb(index)
        elif token.tag in _ORDERING:
            self._cue(index)
        elif token.tag == "PERIOD":
            self._avoiding = False
            self._order.end_sentence()
        elif token.tag in ("COMMA", "AND"):
            self._order.joint(token)
        elif token.tag == "TO" and token.value == "to" and not self._fresh_ban:
            self._avoiding = False
        elif token.tag == "HAS" and after.tag == "GO":
            pass  # "Once it has been to".
        elif token.tag not in (*_HARMLESS, *_JOINTS):
            return self._skip(index, index + 1)
        return index + 1

    def _verb(self, index: int) -> None:
        token, before = self._tokens[index], at(self._tokens, index - 1)
        if token.tag == "AVOID":
            self._avoiding = self._fresh_ban = True
            self._order.verb(index)
            return
        if self._fresh_ban or (self._avoiding and before.value == "or"):
            self._fresh_ban = True
            return
        self._avoiding = False
        self._order.verb(index)
        if token.value == "return" and at(self._tokens, index + 1).tag not in (*_LEADS, "DET"):
            self._added = Step(kind="near", anchors=[Phrase(noun=START)])
            self._order.add_last(self._added)
        elif token.tag == "GOING":
            # "Go to the door, passing the sofa" and "... by going past it" tell of the way there.
            means = before.tag == "REL" or token.value == "via" or self._order.stopped
            means |= at(self._tokens, index + 1).tag in ("PAST", "BETWEEN")
            if means and before.tag in ("REL", "COMMA", "WORD", "BACK", "WHILE"):
                self._order.on_the_way()

    def _cue(self, index: int) -> None:
        tag = self._tokens[index].tag
        if tag in ("VIA", "MEANWHILE", "EARLIER"):
            if self._fresh_ban or (self._avoiding and self._ends_clause(index)):
                return  # It is said of the keep-out, as in "avoiding the rug on the way".
            self._avoiding = False
        elif tag in ("THEN", "BEFORE", "AFTER"):
            self._avoiding = self._fresh_ban = False
        self._order.cue(index)

    def _ends_clause(self, index: int) -> bool:
        follows_noun = at(self._tokens, index - 1).tag in ("WORD", "BACK")
        follows_noun &= self._tokens[index].text != "but first"
        return follows_noun and at(self._tokens, index + 1).tag in (*_JOINTS, "COMMA")

    def _read_view(self, index: int) -> int:
        phrase, end = read("phrase", self._tokens, index + 1)
        if phrase is None or self._view:
            return self._skip(index, end)
        view = View(facing=phrase) if self._tokens[index].value == "facing" else View(origin=phrase)
        self._view = view, self._tokens[index:end]
        return end

    def _apply_view(self) -> None:
        """It says what is left and right. The robot is not turned to face anything."""
        if self._view is None:
            return
        view, words = self._view
        anchors = [a for step in self._route.steps + self._route.avoid for a in step.anchors]
        sided = [
            a for a in anchors if any(c.relation in SIDES for p in a.walk() for c in p.clauses)
        ]
        for anchor in sided:
            anchor.view = view
        self._route.unread += [] if sided else words

    def _place_by(self, index: int) -> int:
        """A place told by its side of something, or its distance from it."""
        token, before = self._tokens[index], at(self._tokens, index - 1)
        relation, _, metres = token.value.rpartition(" ")
        if not metres[0].isdigit():
            relation, metres = token.value, ""
        shunning = relation == "not near" or (relation == "away" and before.value == "stay")
        self._avoiding |= shunning
        if at(self._tokens, index + 1).tag not in PHRASE_STARTS:
            return self._skip(index, index + 1)
        earlier, end = self._added, self._place(index + 1)
        step = self._added
        if step is None or step is earlier:
            self._route.unread.append(token)
        elif self._avoiding and relation in ("near", "not near", "away") and metres:
            step.distance = float(metres)
        elif relation.removeprefix("own ") in SIDES and not room_kind(step.anchors[0].noun):
            side: Any = relation.removeprefix("own ")
            distance = float(metres) if metres else None
            clause = Clause(
                relation=side, anchors=step.anchors, own=side != relation, distance=distance
            )
            step.anchors = [Phrase(noun=SPOT, clauses=[clause])]
        elif not (relation == "near" and float(metres) >= 1):
            self._route.unread.append(token)
        return end

    def _place(self, index: int) -> int:
        tokens, route = self._tokens, self._route
        between = tokens[index].tag == "BETWEEN"
        found, end = read("pair" if between else "phrase", tokens, index + between)
        if found is None:
            return self._skip(index, index + 1)
        anchors: list[Phrase] = found if between else [found]
        led = at(tokens, index - 1).tag in _LEADS or tokens[index].tag != "WORD"
        if not led and not is_known(anchors[0].noun):
            # An unknown verb, as in "scoot to the sofa". What it acts on is still a place.
            stop = next((i for i in range(index + 1, end) if tokens[i].tag != "WORD"), end)
            if stop > index + 1 or at(tokens, stop).tag not in ("TO", "PAST", "REL", "BETWEEN"):
                route.unread += tokens[index:stop]
            self._avoiding = self._fresh_ban
            return stop
        full, latest = len(self._order) + len(route.avoid) >= MAX_STEPS, self._order.latest
        if anchors[0].noun == "home":
            anchors[0].noun = START
        if anchors[0].noun in PRONOUNS and latest and not anchors[0].clauses:
            if not (self._avoiding or between or at(tokens, index - 1).value in SIDES):
                return end  # "Go to the desk and stop by it."
            anchors[0] = latest.anchors[0].model_copy(deep=True)
        if anchors[0].noun == "one" and latest:
            anchors[0].noun = latest.anchors[0].noun
        nowhere = anchors[0].noun in (*ABSTRACT, "one") or (
            anchors[0].noun == "room" and not anchors[0].clauses
        )
        dangling = any(part.noun in PRONOUNS for anchor in anchors for part in anchor.walk())
        if full or nowhere or anchors[0].noun in PRONOUNS:
            route.unread += tokens[index:end]
            return end
        if dangling:
            route.unread += tokens[index:end]
            anchors = [anchor.model_copy(update={"clauses": []}) for anchor in anchors[:1]]
        for anchor in anchors:
            name_stand_ins(anchor)
        through_two = at(tokens, index - 1).value == "through"
        passage = len(anchors) == 2 or (anchors[0].plural and (between or through_two))
        self._add(Step(kind="between" if passage else "near", anchors=anchors))
        return end

    def _add(self, step: Step) -> None:
        self._fresh_ban, self._added = False, step
        if self._avoiding:
            self._route.avoid.append(step)
        else:
            self._order.add(step)

    def _skip(self, start: int, index: int) -> int:
        """Report all up to the next cue, since a part of an unread clause could mislead."""
        stops = (*VERBS, *_ORDERING, "EDGE", "PERIOD", "COMMA")
        while at(self._tokens, index).tag not in stops:
            index += 1
        end = index - (self._tokens[index - 1].tag == "AND")
        self._route.unread += self._tokens[start:end]
        return index
