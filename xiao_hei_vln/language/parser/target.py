"""Chooses which noun of a description is its target, and folds the rest into that phrase."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from xiao_hei_vln.language.lexicon import LOOSE, is_known, noun_match, room_kind
from xiao_hei_vln.language.lexicon.inflect import plural
from xiao_hei_vln.language.lexicon.nouns import STAND_INS
from xiao_hei_vln.language.parser.description import Description, Mention
from xiao_hei_vln.language.parser.grammar import MAX_CLAUSES, is_same_kind, merge, qualify
from xiao_hei_vln.language.parser.tokens import Token
from xiao_hei_vln.language.task import SIDES, SURROUNDINGS, Clause, Phrase, View

PRONOUNS = ("it", "them")
# How strongly each role marks the target.
_CLAIM = {
    "counted": 9.0,
    "picked": 3.5,
    "sought": 3.0,
    "subject": 2.0,
    "setting": 1.6,
    "other": 1.0,
    "stray": 0.6,
    "view": 0.3,
}
_MOST_RIVALS = 2
_CERTAIN = 2.9  # a claim that leaves no rival


@dataclass
class Reading:
    target: Phrase
    unread: list[Token] = field(default_factory=list)


def readings_of(description: Description, *, counting: bool) -> list[Reading]:
    """The likeliest first. Empty if no object is named."""
    mentions = description.mentions
    if not counting:
        _raise_group(mentions)
    claims = _claims(mentions)
    if not any(claims) and not any(mention.role != "view" for mention in mentions):
        # "What is on the table?", or "the middle of the three chairs".
        anchored = [part for part in description.loose if isinstance(part, Clause) and part.anchors]
        if not anchored or not (description.cued or anchored[0].relation == "middle"):
            return []
        mentions.append(Mention(Phrase(noun="object"), "sought", []))
        claims.append(1.0)
    order = sorted(range(len(mentions)), key=lambda index: -claims[index])
    if not claims[order[0]]:
        order.sort(key=lambda index: mentions[index].role == "view")
    heads = [order[0]]
    for index in order[1:] if claims[order[0]] < _CERTAIN or len(order) > 2 else ():
        noun = mentions[index].phrase.noun
        new = not any(_is_alike(noun, mentions[head].phrase.noun) for head in heads)
        if new and claims[index] >= 0.5 and not counting and len(heads) <= _MOST_RIVALS:
            heads.append(index)
    readings = [_Folder(description, head, counting).fold() for head in heads]
    bare = readings[0].target
    said = bare.clauses or bare.colors or bare.size
    named = mentions[heads[0]].phrase.noun not in ("one", "something", "anything", "room")
    return readings if said or named else []


def _raise_group(mentions: list[Mention]) -> None:
    """In "There is a desk with two monitors. Pick the left one", the monitors are meant."""
    ones = [index for index, mention in enumerate(mentions) if mention.phrase.noun == "one"]
    earlier = mentions[: ones[0]] if ones else []
    if any(mention.phrase.plural or mention.phrase.among for mention in earlier):
        return
    for index, mention in reversed(list(enumerate(earlier))):
        for part in list(mention.phrase.walk())[1:]:
            staged = mention.role in ("view", "setting") or mentions[ones[0]].role == "picked"
            staged |= any(token.text in ("has", "holds") for token in mention.tokens)
            if (
                part.plural
                and is_known(part.noun)
                and staged
                and (part.number or mention.role == "view")
            ):
                group = part.model_copy(deep=True, update={"clauses": []})
                mentions.insert(index + 1, Mention(group, "setting", []))
                return


def _is_alike(first: str, second: str) -> bool:
    return is_same_kind(first, second) or noun_match(first, second) >= LOOSE


def _points_back(phrase: Phrase) -> bool:
    return any(part.noun in PRONOUNS for part in phrase.walk())


def _claims(mentions: list[Mention]) -> list[float]:
    claims: list[float] = []
    for index, mention in enumerate(mentions):
        phrase, claim = mention.phrase, _CLAIM[mention.role]
        earlier = [other for other in mentions[:index] if other.role != "view"]
        if mention.role == "picked":
            claim += 0.01 * index
        elif mention.role == "subject" and earlier:
            # "Find the bed. The lamp beside it", but "The bed. A lamp is beside it".
            staged = earlier[-1].role in ("sought", "setting") and phrase.definite
            subjects = any(other.role == "subject" for other in earlier)
            anchors = [part.noun for part in phrase.walk()][1:]
            back = _points_back(phrase) or earlier[-1].phrase.noun in anchors
            claim = 3.2 if staged and back else 1.5 if subjects else claim
        if mention.role == "view" and phrase.plural:
            claim += 0.5
        if phrase.noun in PRONOUNS:
            claim = 0.0
        elif room_kind(phrase.noun):
            claim *= (
                1.0 if mention.role in ("counted", "sought") and phrase.noun != "room" else 0.01
            )
        elif not is_known(phrase.noun) and mention.role not in ("counted", "sought"):
            claim *= 0.4
        if phrase.noun in STAND_INS and mention.role != "counted":
            # "... Pick the left one" is about a group that was named before.
            named = [i for i in range(index) if claims[i] > 0.1]
            groups = [i for i in named if mentions[i].phrase.plural or mentions[i].phrase.among]
            if groups and phrase.noun == "one":
                claims[groups[-1]] = max(claims[groups[-1]], 0.9 * claim)
            # "The thing by the bed" is no bed, but "Facing the beds, the left one" is.
            claim = 0.0 if phrase.noun == "one" or named else 0.35
        claims.append(claim)
    return claims


class _Folder:
    """Builds the phrase that results if one mention is the target."""

    def __init__(self, description: Description, head: int, counting: bool) -> None:
        self._description, self._head, self._counting = description, head, counting
        self._mentions = [
            Mention(each.phrase.model_copy(deep=True), each.role, each.tokens, each.stance)
            for each in description.mentions
        ]
        self._target = self._mentions[head].phrase
        self._unread = list(description.unread)
        self._spent = {head}

    def fold(self) -> Reading:
        mentions, head = self._mentions, self._head
        loose = qualify(Phrase(noun="one"), self._description.loose).model_copy(deep=True)
        if self._target.noun in STAND_INS:
            self._name_after_exception(loose)
        same = [i for i in range(len(mentions)) if i != head and self._is_the_target(i)]
        singled_out = any(not mentions[i].phrase.plural for i in same) or bool(
            loose.size or any(clause.is_position for clause in loose.clauses)
        )
        if self._target.plural and singled_out and not self._counting:
            target = self._target
            target.among, target.number, target.plural = target.number, None, False
        for index in [head, *same]:
            self._resolve_pronouns(mentions[index].phrase, index)
        self._resolve_pronouns(loose, len(mentions))
        for index in same:
            self._add_restatement(index)
        self._target = merge(self._target, loose)
        self._target.definite |= singled_out and not self._counting
        self._add_views()
        for index in range(len(mentions)):
            if index not in self._spent:
                self._add_aside(index)
        self._tidy()
        return Reading(self._target, self._unread)

    def _name_after_exception(self, loose: Phrase) -> None:
        """ "Not the chair by the door, the other one" is a chair."""
        for clause in self._target.clauses + loose.clauses:
            if clause.relation == "except" and self._target.noun == "one":
                self._target.noun = clause.anchors[0].noun

    def _is_the_target(self, index: int) -> bool:
        mention = self._mentions[index]
        noun = mention.phrase.noun
        if mention.role in ("view", "stray"):
            return False
        if noun in STAND_INS or self._target.noun in STAND_INS:
            return noun in STAND_INS or not self._counting
        return is_same_kind(noun, self._target.noun) and (not self._counting or index < self._head)

    def _add_restatement(self, index: int) -> None:
        mention = self._mentions[index]
        phrase = mention.phrase
        self._spent.add(index)
        if mention.role != "other":
            self._target = merge(self._target, phrase)
        elif phrase.clauses or phrase.colors or phrase.size:
            # "... The other one is by the door."
            self._target.clauses.append(Clause(relation="except", anchors=[phrase]))
        elif not any(clause.relation == "except" for clause in self._all_clauses()):
            # "One chair is by the door. Choose the other."
            strays = [i for i, each in enumerate(self._mentions) if each.role == "stray"]
            ones = [i for i in strays if self._mentions[i].phrase.noun == "one"]
            other = self._mentions[ones[-1]].phrase if ones else self._target
            self._spent.update(ones[-1:])
            exception = Clause(relation="except", anchors=[other])
            base = self._target if ones else Phrase(noun=other.noun, among=other.among)
            self._target = qualify(base, [exception])

    def _all_clauses(self) -> list[Clause]:
        loose = [part for part in self._description.loose if isinstance(part, Clause)]
        return self._target.clauses + loose

    def _resolve_pronouns(self, phrase: Phrase, position: int) -> None:
        """ "It" is the last thing named that is not the target."""
        for clause in [clause for part in phrase.walk() for clause in part.clauses]:
            for place, anchor in enumerate(clause.anchors):
                if anchor.noun not in PRONOUNS:
                    continue
                for index in reversed(range(position)):
                    other = self._mentions[index]
                    if (
                        index == self._head
                        or self._is_the_target(index)
                        or _points_back(other.phrase)
                    ):
                        continue
                    named = other.phrase.model_copy(deep=True, update={"definite": True})
                    clause.anchors[place] = named
                    phrase.clauses += anchor.clauses
                    if other.role != "view" or self._counting:
                        self._spent.add(index)
                    break

    def _add_views(self) -> None:
        by_stance: dict[str, Phrase] = {}
        said_by: defaultdict[str, list[Token]] = defaultdict(list)
        for index, mention in enumerate(self._mentions):
            if mention.role != "view" or index in self._spent:
                continue
            self._spent.add(index)
            phrase, stance = mention.phrase, mention.stance
            if stance in by_stance and not room_kind(phrase.noun):
                self._unread += said_by[stance]  # The later one holds.
            said_by[stance] = mention.tokens
            # "At the table looking at the window" has been read as one phrase.
            for clause in [clause for clause in phrase.clauses if clause.relation == "facing"]:
                phrase.clauses.remove(clause)
                by_stance["facing"] = clause.anchors[0]
            if room_kind(phrase.noun):
                if phrase.noun != "room" or phrase.clauses:
                    if stance == "origin":
                        self._unread += mention.tokens
                    else:
                        self._target.clauses.append(Clause(relation="in", anchors=[phrase]))
                if stance == "enter":
                    by_stance["enter"] = Phrase(noun="door")
            elif phrase.noun in PRONOUNS or _is_alike(phrase.noun, self._target.noun):
                # To face the things themselves is what a description assumes anyway.
                if phrase.plural and phrase.noun not in PRONOUNS:
                    self._target = merge(self._target, phrase)
                elif phrase.noun not in PRONOUNS:
                    by_stance[stance] = phrase
            else:
                by_stance[stance] = phrase
        facing, stand = by_stance.get("facing"), by_stance.get("at")
        if stand and not facing and noun_match("door", stand.noun) < LOOSE:
            facing, stand = stand, None
        origin = by_stance.get("origin") or stand or (None if facing else by_stance.get("enter"))
        if origin or facing:
            self._target.view = View(origin=origin, facing=facing)

    def _add_aside(self, index: int) -> None:
        """A sentence about something else, which may be an anchor or point back at the target."""
        mention = self._mentions[index]
        phrase = mention.phrase
        back = [c for c in phrase.clauses if c.anchors and c.anchors[0].noun in PRONOUNS]
        anchors = [part for part in self._target.walk() if part is not self._target]
        twin = next((part for part in anchors if is_same_kind(part.noun, phrase.noun)), None)
        if phrase.noun == "room" and not phrase.clauses:
            return
        if back and len(back[0].anchors) == 1 and not self._counting:
            phrase.clauses.remove(back[0])
            phrase.clauses += back[0].anchors[0].clauses
            turned = back[0].model_copy(update={"anchors": [phrase], "inverse": True})
            ranked = turned.relation in ("closest", "farthest", "with")
            self._target.clauses.append(turned.model_copy(update={"inverse": not ranked}))
        elif (clause := self._clause_about_target(phrase)) and not self._counting:
            self._target.clauses.append(clause)
        elif twin and mention.role != "stray" and phrase.noun not in STAND_INS:
            for name, value in merge(twin, phrase):
                setattr(twin, name, value)
        elif room_kind(phrase.noun) and mention.role != "stray":
            self._target.clauses.append(Clause(relation="in", anchors=[phrase]))
        else:
            self._unread += mention.tokens

    def _clause_about_target(self, phrase: Phrase) -> Clause | None:
        """From "a desk with two lamps on it", that the lamps are on a desk."""
        for clause in phrase.clauses:
            if len(clause.anchors) == 1 and is_same_kind(clause.anchors[0].noun, self._target.noun):
                if clause.relation in ("except", "closest", "farthest"):
                    continue
                phrase.clauses.remove(clause)
                if clause.relation == "with":
                    return Clause(relation="near", anchors=[phrase], negated=clause.negated)
                return clause.model_copy(
                    update={"anchors": [phrase], "inverse": not clause.inverse}
                )
        return None

    def _tidy(self) -> None:
        target = self._target
        for clause in list(target.clauses):
            group = clause.anchors[0] if len(clause.anchors) == 1 else None
            if group and clause.relation == "between" and target.noun == "one" and target.size:
                # "Between the two sofas, the longer one".
                target.clauses.remove(clause)
                target = merge(target, group)
            if group and group.plural and clause.relation in ("left", "right", "middle", "end"):
                counted = target.noun in STAND_INS and (group.number or clause.relation == "middle")
                if counted or (
                    target.noun not in STAND_INS and is_same_kind(group.noun, target.noun)
                ):
                    # "The middle of the three chairs".
                    clause.anchors = []
                    target = merge(target, group)
        _lift_view(target)
        if any(clause.relation == "end" and clause.anchors for clause in target.clauses):
            target.clauses = [c for c in target.clauses if c.anchors or c.relation != "end"]
        for part in list(target.walk())[1:]:
            # "The cup in the sink, not the red one" is about cups.
            exceptions = [c for c in part.clauses if c.relation == "except"]
            lifted = [
                c
                for c in exceptions
                if not is_same_kind(c.anchors[0].noun, part.noun) or c.anchors[0].noun == "one"
            ]
            part.clauses = [clause for clause in part.clauses if clause not in lifted]
            target.clauses += lifted
        if self._counting:
            # A count takes all that fit, even if it is worded "how many of the two chairs".
            target.plural = plural(target.noun) != target.noun
            target.definite |= not target.plural
            target.number = target.among = None
        if target.noun in STAND_INS:
            target.noun = "object"
        name_stand_ins(target)
        for part in list(target.walk()):
            dangling = [c for c in part.clauses if any(a.noun in PRONOUNS for a in c.anchors)]
            too_long = part.clauses[MAX_CLAUSES:]
            dangling += too_long
            if dangling:
                part.clauses = [clause for clause in part.clauses if clause not in dangling]
                for tokens in [
                    *(each.tokens for each in self._mentions),
                    self._description.loose_tokens,
                ]:
                    # From the pronoun's preposition on, or all of a phrase that is too long.
                    first = next(
                        (i for i, word in enumerate(tokens) if word.value in PRONOUNS), None
                    )
                    self._unread += (
                        tokens
                        if too_long
                        else tokens[max(first - 1, 0) :]
                        if first is not None
                        else []
                    )
        self._target = target


def name_stand_ins(phrase: Phrase) -> None:
    """In "the chair next to the red one", that one is a chair."""
    for clause in phrase.clauses:
        for anchor in clause.anchors:
            if anchor.noun == "one":
                anchor.noun = phrase.noun
                anchor.plural |= clause.relation == "except" and phrase.plural
            elif anchor.noun in STAND_INS:
                anchor.noun = "object"
            name_stand_ins(anchor)


def _lift_view(target: Phrase) -> None:
    """In "the lamp on the left facing the window", it is the listener who faces it."""
    for clause in [c for c in target.clauses if c.relation == "with" and not target.view]:
        # "With the door behind you".
        anchor = clause.anchors[0]
        own = [c.relation for c in anchor.clauses if c.own and c.is_position]
        if own in (["behind"], ["front"]):
            target.clauses.remove(clause)
            anchor.clauses = [c for c in anchor.clauses if not c.own]
            target.view = View(origin=anchor) if own == ["behind"] else View(facing=anchor)
    parts = list(target.walk())
    if target.view or not any(c.relation in SIDES for part in parts for c in part.clauses):
        return
    for part in parts:
        for clause in part.clauses:
            if clause.relation == "facing" and not clause.negated and not clause.inverse:
                anchor = clause.anchors[0]
                if anchor.noun not in (*PRONOUNS, *SURROUNDINGS - {"wall"}):
                    part.clauses.remove(clause)
                    target.view = View(facing=anchor)
                    return
