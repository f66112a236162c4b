"""Settles the words for distances, sides, positions and rooms into the grammar's tokens.

Each pass takes the tokens and a list to which it adds what it reads only roughly.
"""

from __future__ import annotations

from xiao_hei_vln.language.lexicon import is_known, room_kind
from xiao_hei_vln.language.lexicon.inflect import singular
from xiao_hei_vln.language.lexicon.nouns import COLLECTIVES
from xiao_hei_vln.language.lexicon.things import ROOM_KINDS
from xiao_hei_vln.language.parser.tokens import ADJECTIVES, Token, at, phrase_end
from xiao_hei_vln.language.task import SIDES, SPOT, START

_NOUN_STARTS = ("DET", "WORD", "OPEN", "PART", "START", "SELF", "IT", "OTHER", *ADJECTIVES)
_PART_WORDS = (
    "side",
    "part",
    "half",
    "section",
    "edge",
    "foot",
    "head",
    "area",
    "arm",
    "surface",
    "rim",
)
_INDOORS = (*ROOM_KINDS, "corridor")
# Clockwise, so that a turn and a direction add up.
_COMPASS = ("front", "right", "behind", "left")


def _the(token: Token, noun: str) -> list[Token]:
    return [token.retag("DET", "the"), token.retag("WORD", noun)]


def join_measures(tokens: list[Token], rough: list[Token], *, route: bool) -> list[Token]:
    """Put each distance into the value of its relation: "within 2 m of" is REL "near 2"."""
    result: list[Token] = []
    index = 0
    while index < len(tokens):
        token, before, after = tokens[index], at(result, len(result) - 1), at(tokens, index + 1)
        index += 1
        if token.tag == "LIMIT" and not (after.tag == "MEASURE" and after.value):
            within = token.value == "within"
            result.append(token.retag("REL", "in") if within else token.retag("CUT", ""))
        elif token.tag != "MEASURE" or not token.value:
            result.append(token)
        elif before.tag == "LIMIT" or after.tag in ("OF", "PART") or after.value in ("from", "far"):
            limit = result.pop() if before.tag == "LIMIT" else None
            relation = "away" if limit is None else "not near" if limit.value == "far" else "near"
            linked = after.tag in ("OF", "PART", "TO") or after.value in ("far", "away")
            whole = token.through(limit or token).through(after if linked else token)
            index += linked
            result.append(whole.retag("REL", f"{relation} {token.value}"))
            if after.tag == "PART":
                result.append(after.retag("DET", "the"))
            elif at(tokens, index).tag not in _NOUN_STARTS:
                result += _the(whole, START)
        elif after.tag == "REL" and after.value in SIDES:
            result.append(token.through(after).retag("REL", f"{after.value} {token.value}"))
            index += 1
        elif route and before.tag != "WORD" and after.tag not in ("TO", "PAST"):
            direction, whole = _heading(result, token, after)
            index += _direction_of(after) is not None
            result += [*_the(whole, SPOT), whole.retag("PLACE", f"own {direction} {token.value}")]
        elif (side := _direction_of(after)) is not None:
            result.append(token.through(after).retag("PLACE", f"own {side} {token.value}"))
            index += 1
        else:
            result.append(token)
    return result


def _direction_of(token: Token) -> str | None:
    side = "front" if token.tag == "AHEAD" else token.value.removeprefix("own ")
    return side if token.tag in ("AHEAD", "PLACE") and side in SIDES else None


def _heading(before: list[Token], measure: Token, after: Token) -> tuple[str, Token]:
    """The direction of a move, and its words. Takes those that say so out of `before`."""
    direction, whole = _direction_of(after), measure
    whole = measure.through(after) if direction else measure
    while side := _direction_of(at(before, len(before) - 1)):
        direction, whole = direction or side, whole.through(before.pop())
    verb = at(before, len(before) - 1)
    if verb.value == "return":
        direction, before[-1] = direction or "behind", verb.retag(verb.tag, "")
    turns = _COMPASS.index(direction or "front")
    index = len(before) - 1
    while at(before, index).tag in ("GO", "GOING", "AND", "THEN", "COMMA", "PERIOD", "TURN"):
        if before[index].tag == "TURN":
            turns += _COMPASS.index(before[index].value)
            before[index] = before[index].retag("GO", "")
        index -= 1
    return _COMPASS[turns % 4], whole


def name_referents(tokens: list[Token], rough: list[Token], *, route: bool) -> list[Token]:
    """Spell out what points elsewhere: "its left", "the others", "where you started"."""
    result: list[Token] = []
    for index, token in enumerate(tokens):
        before, after = at(result, len(result) - 1), at(tokens, index + 1)
        if token.tag == "START" or (token.tag == "SELF" and before.tag in ("REL", "GO")):
            result += _the(token, START) if before.tag != "GO" or token.tag == "START" else []
        elif token.tag == "SELF" and before.tag == "FACE":
            result[-1] = before.through(token).retag("PLACE", "own front")
        elif token.tag == "SAME":
            result += [token.retag("REL", "in"), *_the(token, "room"), token.retag("HAS", "")]
        elif token.tag == "ITS":
            result += [token.retag("REL"), token.retag("IT", "")]
        elif token.tag == "DET" and token.value == "its":
            result.append(token.retag("DET", "the") if after.tag == "WORD" else token.retag("ITIS"))
        elif token.tag == "IT" and after.tag in ("IS", "HAS", "HOLDS", "NOT", "FACE"):
            result.append(token if before.tag in ("REL", "VIEW") else token.retag("ITIS"))
        elif token.tag == "OTHER":
            rough += [token] if route else []
            if before.tag not in ("DET", *ADJECTIVES):
                result.append(token.retag("DET", "other"))
            if after.tag not in ("WORD", *ADJECTIVES) or after.tag == "PLACE":
                result.append(token.retag("WORD", "ones" if token.value else "one"))
        elif token.tag == "OWNS":
            _own_side(result, after)
        elif not (token.tag == "PLACE" and at(tokens, index - 1).tag == "OWNS" and _is_own(result)):
            result.append(token)
    return result


def _is_own(tokens: list[Token]) -> bool:
    links = [token for token in tokens if token.tag in ("REL", "TO")]
    return bool(links) and links[-1].value.startswith("own ")


def _own_side(before: list[Token], side: Token) -> None:
    """Turn "on the sofa" into "on the sofa's left", if that is what follows."""
    index = len(before) - 1
    while at(before, index).tag in ("WORD", "DET", *ADJECTIVES):
        index -= 1
    if side.tag == "PLACE" and side.value in SIDES and at(before, index).tag in ("REL", "TO"):
        before[index] = before[index].retag("REL", f"own {side.value}")
        before[-1] = before[-1].through(side)


def name_parts(tokens: list[Token], rough: list[Token], *, route: bool) -> list[Token]:
    """Read "the window side of the table" as by the table and towards the window."""
    result: list[Token] = []
    index = 0
    while index < len(tokens):
        token, before, after = tokens[index], at(result, len(result) - 1), at(tokens, index + 1)
        index += 1
        linked = after.tag in ("OF", "PART")
        is_end = token.value == "end" and token.tag in ("PLACE", "REL") and token.is_bare("end")
        is_part = token.tag == "WORD" and token.value in _PART_WORDS and after.tag != "WORD"
        if token.tag == "WORD" and singular(token.value) in COLLECTIVES and after.tag != "WORD":
            # "In the row of three" and "of the pile" name the group that the thing is one of.
            start = len(result) - (before.tag == "PLACE")
            row, start = result[start:], start - (at(result, start - 1).tag == "DET")
            if at(result, start - 1).value == "in" and not linked:
                result[start - 1 :] = [result[start - 1].retag("ALSO", ""), *row] if row else []
                continue
            if at(result, start - 1).value == "in":
                result[start - 1 :] = [result[start - 1].retag("PART", ""), *row]
            elif before.tag != "PART" and not (
                linked and after.tag == "OF" and at(tokens, index + 1).tag == "NUM"
            ):
                result.append(token)
                continue
            index += linked
            result += [] if linked else [token.retag("WORD", "ones")]
        elif not route and (is_part or (is_end and before.tag in ("WORD", "SIZE"))):
            words: list[Token] = []
            while at(result, len(result) - 1).tag in ("WORD", "SIZE", "DET") and (
                not words or words[0].tag != "DET"
            ):
                words.insert(0, result.pop())
            if (
                at(result, len(result) - 1).value in ("on", "in", "near")
                and result[-1].tag == "REL"
            ):
                result.pop()
            nouns = [word for word in words if word.tag == "WORD"]
            rough += [word.through(token) for word in words if word.tag == "SIZE"]
            leads = at(result, len(result) - 1).tag in ("TO", "EXTREME", "REL", "VIEW")
            if nouns and leads:
                result += words
                rough.append(token)
            elif nouns:
                result += [token.retag("ALSO"), token.retag("EXTREME", "closest")]
                result += [token.retag("TO", "to"), token.retag("DET", "the"), *nouns]
            elif leads:
                rough.append(token)
            if linked or token.tag == "REL":
                relation = [token.retag("REL", "end" if is_end else "near")]
                result += [] if leads and not nouns else [token.retag("COMMA", ""), *relation]
                result += [after.retag("DET", "the")] if after.tag == "PART" else []
                index += linked
            elif is_end:
                result += [token.retag("COMMA", ""), token]
        else:
            result.append(token)
    return result


def compare_sides(tokens: list[Token], rough: list[Token], *, route: bool) -> list[Token]:
    """ "On the same side of the table as the door" is by the table, and closest to the door."""
    result: list[Token] = []
    pending = ""  # The word that will bring the second anchor.
    for index, token in enumerate(tokens):
        if (
            token.text == "same"
            and at(tokens, index + 1).tag in ("WORD", "PLACE", "REL")
            and any(later.text == "as" for later in tokens[index : index + 7])
        ):
            pending = "as"
            continue
        across = token.tag == "REL" and token.value in ("opposite", "behind")
        if (across or token.text == "across") and at(
            tokens, phrase_end(tokens, index + 1)
        ).text == "from":
            token, pending = token.retag("REL", "near"), "from"
        elif pending and token.text == pending:
            extreme = token.retag("EXTREME", "closest" if pending == "as" else "farthest")
            result += [token.retag("ALSO"), extreme]
            token, pending = token.retag("TO"), ""
        result.append(token)
    return result


def name_positions(tokens: list[Token], rough: list[Token], *, route: bool) -> list[Token]:
    """Positions in a row, such as "the second chair from the left", and rooms as adjectives."""
    tokens = list(tokens)
    result: list[Token] = []
    for index, token in enumerate(tokens):
        before, after = at(result, len(result) - 1), at(tokens, index + 1)
        if token.tag == "ORD" and after.tag not in ("EXTREME", "SUPER", "PLACE"):
            if before.tag == "DET" or (not route and after.tag in ("WORD", "TO", *ADJECTIVES)):
                result += _ordinal(tokens, index, rough)
                continue
        elif token.tag == "WORD" and room_kind(token.value) in _INDOORS and after.tag == "WORD":
            token = token.retag("INROOM") if is_known(singular(after.value)) else token
        elif token.tag == "REL" and token.value == "middle":
            end = phrase_end(tokens, index + 1)
            paired = at(tokens, end).tag == "AND" and at(tokens, end + 1).tag in ("DET", "WORD")
            noun = at(tokens, end - 1).value
            token = (
                token.retag("BETWEEN", "")
                if paired or (route and singular(noun) != noun)
                else token
            )
        elif token.tag == "FACE":
            token = token.retag("FIND", "") if token.value else token.retag("REL", "facing")
        elif token.tag == "AVERTED":
            token = token.retag("REL", "not facing")
        elif token.tag == "AHEAD":
            if route and after.tag in ("TO", "PAST", "REL", "BETWEEN", "GO", "STOP", "AND", "DET"):
                continue
            token = token.retag("PLACE", "own front")
        placed = token.tag in ("PLACE", "REL") and token.value in (
            "middle",
            "end",
            "corner",
            *SIDES,
        )
        if placed and not route and (token.tag == "REL" or after.tag not in ("WORD", *ADJECTIVES)):
            # "Closest to the corner" is in the corner.
            start = len(result) - (before.tag == "DET")
            start -= at(result, start - 1).tag == "TO"
            lead = at(result, start - 1)
            if lead.tag == "EXTREME" or (lead.tag == "REL" and lead.value in ("near", "far")):
                averse = lead.value in ("farthest", "far") and token.value not in SIDES
                averse &= not token.text.startswith(("in", "toward"))
                result[start - 1 :] = [lead.retag("NOT", "")] if averse else []
        result.append(token)
    return result


def _ordinal(tokens: list[Token], index: int, rough: list[Token]) -> list[Token]:
    """Moves the ordinal on to what it counts from, or else counts from the viewer."""
    token, end = tokens[index], index + 1
    while at(tokens, end).tag in ("WORD", "COLOR", "SIZE", "QUALITY", "NUM"):
        end += 1
    noun = [] if end > index + 1 else [token.retag("WORD", "one")]
    origin = at(tokens, end)
    # "The first on your left" is the nearest there, and "the first from the left" the leftmost.
    sided = origin.tag == "PLACE" and origin.value.split()[-1] in SIDES
    counted = origin.text.startswith("from") or (token.value != "1" and origin.value in SIDES)
    if origin.tag == "SUPER" or (sided and counted):
        tokens.insert(end, token)
        return noun
    rough += [] if origin.tag == "TO" or sided else [token]
    return [token, token.retag("EXTREME", "closest"), *noun]
