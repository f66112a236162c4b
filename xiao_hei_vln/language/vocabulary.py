"""Every wording that is not a noun, with the grammar's terminal for it and its meaning."""

from __future__ import annotations

from itertools import product

from xiao_hei_vln.language.nouns import items
from xiao_hei_vln.language.task import ORDINALS

WORDINGS: dict[tuple[str, ...], tuple[str, str]] = {}


def _add(tag: str, meaning: str, wordings: str) -> None:
    """In a wording, "a|b" offers a choice, and "_" stands for nothing."""
    for wording in items(wordings):
        for choice in product(*(word.split("|") for word in wording.split())):
            WORDINGS[tuple(word for word in choice if word != "_")] = (tag, meaning)


_add("DET", "the", "the, this, these, those, my, your, our, its, both, both of _|the")
_add("DET", "a", "a, an, any, some, another, either, several, at least one, one or more")
_add("DET", "all", "all|each|every _|the, all|each of the")
_add("PART", "", "one|any|either of the|these|those, _|out of the|these|those")
_add("OF", "", "of")
_add("SELF", "", "me, you, us, yourself, the robot, where you are|start|started|stand")
_add("IT", "", "it, them")
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve"
for _value, _word in enumerate(_NUMBERS.split(), 1):
    _add("NUM", str(_value), _word)
for _value, _word in enumerate(ORDINALS, 1):
    _add("ORD", str(_value), f"{_word}, {_value}st|{_value}nd|{_value}rd|{_value}th")

for _word in items("black, white, red, maroon, pink, brown, orange, yellow, olive, green, blue"):
    _add("COLOR", _word, f"{_word} _|colored|coloured, {_word} in color|colour")
for _name, _words in {
    "gray": "gray, grey, silver, grayish, greyish, gray|grey colored|coloured",
    "red": "crimson, scarlet, reddish",
    "maroon": "burgundy",
    "blue": "bluish",
    "navy": "navy, navy blue",
    "aqua": "aqua, teal, cyan, turquoise",
    "green": "greenish, lime green",
    "olive": "olive green",
    "purple": "purple, violet, lilac, magenta",
    "yellow": "gold, golden",
    "beige": "beige, tan, ivory, cream colored|coloured",
    "dark": "dark, darker, darkest, dark colored|coloured",
    "pale": "pale, lighter, lightest, light colored|coloured",
}.items():
    _add("COLOR", _name, _words)
_add("SHADE", "", "light, bright, deep")

for _name, _plain, _most in (
    ("big", "big, large, huge, giant", "biggest, bigger, largest, larger"),
    ("small", "small, little, tiny, mini", "smallest, smaller, littlest, tiniest"),
    ("tall", "tall", "tallest, taller"),
    ("short", "short", "shortest, shorter"),
    ("long", "long", "longest, longer"),
    ("wide", "wide, broad", "widest, wider"),
    ("narrow", "narrow, thin, slim", "narrowest, narrower, thinnest, thinner"),
    ("high", "high", "highest, higher, upper, uppermost, topmost, highest up"),
    ("low", "low", "lowest, lower, bottommost"),
):
    _add("SIZE", _name, _plain)
    _add("SUPER", _name, _most)

_add("REL", "on", "on, upon, atop, onto, on _|the top of, ontop _|of, on top, up on")
_add("REL", "in", "in, inside _|of, within, into")
_add("REL", "above", "above, over, up|high above")
_add("REL", "below", "below, under, beneath, underneath, down below")
_add(
    "REL",
    "near",
    """near _|to|by, nearby, next|close|adjacent to, close by, beside, besides, by, at, around,
    alongside, along, against, up against, surrounding, flanking, touching, neighboring,
    not far from, in the vicinity of, at|on|by|to the side|sides|foot|end|head|edge of,
    on either|each|both side|sides of""",
)
# These depend on a viewpoint, so they are read as "near" and reported.
_add(
    "ROUGH",
    "near",
    """behind, in _|the front of, infront of, at|in the back of, opposite _|to|of, across from,
    facing, left|right of, to|on|at the left|right _|side of""",
)
_add("REL", "far", "far _|away from, away from")
_add("BETWEEN", "", "_|in|halfway|midway between, inbetween, in the middle|center|centre of")
_add("EXTREME", "closest", "closest, nearest, closer, nearer, most close, least distant|far")
_add("EXTREME", "farthest", "farthest|furthest|farther|further _|away, most distant|remote|far")
_add("TO", "to", "to, toward, towards, over|up|on|down|back|across|off to, all the way to, until")
_add("TO", "from", "from")
_add("HAS", "", "with, has, have, having, has|have got, featuring")
_add("HOLDS", "", "holding, holds, hold, supporting, supports, carrying, topped with|by")
_add("HOLDS", "", "containing, contains, contain, filled with, displaying")
_add("HAS", "not", "without, with|has|have|having no, lacking, doesnt|dont have, does|do not have")
for _name, _words in {
    "on": "on|upon which, on top of which",
    "in": "in|inside which",
    "above": "above|over which",
    "below": "below|under|beneath which",
    "near": "near|beside|by which, next to which",
}.items():
    _add("WHERE", _name, _words)
_add("THAT", "", "that, which, thats, where, whose")
_add("IS", "", "is, are, was, were, be, is|are there, there is|are, exist")
_add("DOES", "", "does, do")
_add("NOT", "", "not, isnt, arent")
_add("AND", "and", "and, as well as, plus")
_add("AND", "or", "or, nor")
_add("AND", "but", "but, however, though, yet")
_add("ALSO", "", "and also")
_add("COMMA", "", "-")
WORDINGS[(",",)] = ("COMMA", "")
_add("PERIOD", "", ". , ; , ? , ! , :")
_add("OPEN", "", "(")
_add("CLOSE", "", ")")
_add(
    "POSED",
    "",
    """located, placed, positioned, situated, sitting, sits, sit, standing, stands, lying, lies,
    lie, laying, resting, rests, hanging, hangs, hang, hung, mounted, kept, found, displayed,
    parked, stored, leaning, arranged, stacked, tucked, put, seen, visible, present""",
)

_add(
    "COUNT",
    "",
    """how many, howmany, how much, count _|up, tally _|up, count|tally how many, enumerate,
    _|the _|total number|count|amount|quantity of, total of""",
)
_add(
    "FIND",
    "",
    """find _|me, locate, identify, show _|me|us, point _|me out|to|at, pick out, select, pick,
    look|search|looking|searching for, wheres, whats, what, where is|are, highlight, mark, spot,
    detect, choose, indicate, tell me, give|get me, go _|and find, i want|need, look at,
    is|are there a|an|any, do|can you see a|an|any|the, the location|position of, know,
    where did i|you|we leave|put, which one|object|item is""",
)
_add(
    "GO",
    "",
    """go, goto, walk, move, head, drive, navigate, travel, proceed, come, run, roll, continue,
    return, approach, visit, reach, get, take, follow, use, pass, cross, squeeze, slip, cut, swing,
    make|find your|a way, take|bring|lead|guide me|us, start|begin, check out,
    carry on, keep going, hurry, wander, enter, traverse, arrive, thread, weave, steer, been,
    gone, went, visited, passed, reached, walked, driven, moved, approached, taken, arrived,
    dont stop until, do not stop until, drop by, step, make for, head for, leave,
    your|the goal|destination|target is""",
)
_add(
    "GOING",
    "",
    """going, walking, moving, heading, driving, navigating, traveling, travelling, proceeding,
    coming, continuing, returning, approaching, visiting, reaching, getting, arriving, starting""",
)
_add("GOING", "via", "passing, taking, using, following, crossing, squeezing, cutting, swinging")
_add("GOING", "", "hitting, bumping, stepping, entering")
_add(
    "STOP",
    "",
    """stop, stopping, halt, park, wait, stay, stand, finish|finishing|end|ending _|up, remain,
    come to a stop|halt|rest, pause, settle""",
)
_add(
    "AVOID",
    "",
    """avoid, avoiding, avoids, dodge, dodging, bypass, bypassing, watch|look out for,
    stay|staying|keep|keeping|steer|steering _|well|far away|clear|out _|from|of,
    stay|staying|keep|keeping off, keep|keeping your distance from""",
)
_add("AVOID", "not", "dont, do not, never, must|should not, mustnt, shouldnt, not to")
_add("AVOID", "", "dont|never hit|touch|bump, do not hit|touch|bump")
_add("PAST", "", "past, across")
_add("PAST", "through", "through, thru")
_add("VIA", "", "via, by way of, keeping|sticking|staying to|near|close")
_add("MEANWHILE", "", "on|along the|your way _|there, en route, meanwhile")
_add("BEFORE", "", "before, prior to, on the|your way to, en route to")
_add("AFTER", "", "after, once, when, only after, as soon as")
_add("EARLIER", "", "before that|this|then, before doing that|so|this, beforehand, but first")
_add(
    "THEN",
    "",
    """then, next, afterwards, afterward, after that|this|which, from there, later, followed by,
    subsequently, secondly, thirdly, firstly, first of all, to start|begin with, once there,
    once|when you are there|done, once|when youre there|done, once|when you get there""",
)
_add("THEN", "last", "finally, lastly, last, at last, in the end, eventually, last of all")
_add("WHILE", "", "while, whilst, as, so")
# What follows these is a condition or a comparison that the grammar does not cover.
_add(
    "CUT",
    "",
    """than, except, excluding, other|rather|more|less|fewer than, apart from, instead of, unless,
    if, because, not counting|including, ignoring, same, the most|fewest|least, at least|most""",
)
_add(
    "VAGUE",
    "",
    """left, leftmost, rightmost, on|to|at the|your|my left|right _|side, turn left|right|around,
    more, fewer, pick up,
    upstairs, downstairs, north, south, east, west, twice, other, clockwise, anticlockwise,
    counterclockwise, behind you|me, in front of you|me, in|at the middle|center|centre of the room,
    in|at a|the corner of the room""",
)
_add(
    "SKIP",
    "",
    """please, pls, plz, kindly, thanks, thank you, thanks a lot, cheers, hello _|there, hi
    _|there, hey _|there, ok, okay, yo, um, uh, well, now, right now, just, also, still, ever,
    very, really, exactly, directly, immediately, currently, actually, simply, straight,
    quickly, slowly, carefully, ahead, forward, again, there, here, over there|here, in
    here|there, around here, in total|all, altogether, total, overall, for me|us, xiao hei,
    robot, buddy, can|could|would|will you _|please, would you mind, do you mind, if you
    can|could|would, if possible, i would like|love _|you to, id like|love _|you to, i want|need
    you to, i want|need|wanna to, id like, i would like, i wonder, i am|was wondering, im, i am,
    lets, let us, let me, help me, try to|and, be|make|making sure _|to|that, remember to, dont
    forget to, do not forget to, you should|must|can|will|may, you need|have|ought to, youve,
    you have, youre, you are, can|do|could you|i|we see|spot, you can see, you see, can be
    seen|found, do you, do we|i have, have we got, can|could|do i, good
    morning|afternoon|evening, excuse me, sorry, in that|this order, in order, in turn, go ahead
    and, your task|job|goal is to, somewhere, anywhere, different, separate, individual, at all,
    at all times|costs, whatever you do, when you can, as you go, be careful, up, out, off,
    down, i, we, too, like, about, for, only, got, does the|this room|scene|house have""",
)

PATH_WORDS = frozenset(
    items("""path, pathway, way, route, gap, passage, passageway, space, area, aisle, opening, spot,
    corridor, walkway, region, zone, lane, point, place, shortcut, side, front, vicinity""")
)
ROOM_WORDS = frozenset(items("room, scene, house, apartment, flat, place, building, home, space"))
UNITS = frozenset(items("m, cm, meter, meters, metre, metres, feet, foot, ft, inches, seconds"))
