"""Every wording that is not a noun, with the grammar's terminal for it and its meaning."""

from __future__ import annotations

from itertools import product

from xiao_hei_vln.language.lexicon.nouns import items
from xiao_hei_vln.language.task import ORDINALS

WORDINGS: dict[tuple[str, ...], tuple[str, str]] = {}


def _add(tag: str, meaning: str, wordings: str) -> None:
    """In a wording, "a|b" offers a choice, and "_" stands for nothing."""
    for wording in items(wordings):
        for choice in product(*(word.split("|") for word in wording.split())):
            WORDINGS[tuple(word for word in choice if word != "_")] = (tag, meaning)


_add("DET", "the", "the, this, these, those, my, your, our, their, both, both of _|the")
_add("DET", "its", "its")
_add(
    "DET",
    "a",
    "a, an, any, some, either, several, a few, multiple, many, at least one, one or more",
)
_add("DET", "all", "all|each|every _|the, all|each of the")
_add("PART", "", "one|any|either of the|these|those, _|out of the|these|those")
_add("OF", "", "of")
_add("SELF", "", "me, you, us, yourself, the robot|viewer, where you are|stand")
_add(
    "START",
    "",
    """where you|we|it _|first|originally start|started|began|were|woke, where you|we came from,
    where you|we started|began from|out|off, where you|we set off|out, where you woke up,
    _|the|your|our starting|start|original|initial point|position|place|spot|location,
    the start|beginning|origin""",
)
_add("IT", "", "it")
_add("IT", "them", "them")
_add("OTHER", "", "another, _|the|any other")
_add("OTHER", "many", "others, the|any others, the rest")
_add("SAME", "", "in the same room as")
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve"
for _value, _word in enumerate(_NUMBERS.split(), 1):
    _add("NUM", str(_value), _word)
for _value, _word in enumerate(ORDINALS, 1):
    _add("ORD", str(_value), f"{_word}, {_value}st|{_value}nd|{_value}rd|{_value}th")

for _word in items("black, white, red, maroon, pink, brown, orange, yellow, olive, green, blue"):
    _add("COLOR", _word, f"{_word} _|colored|coloured|ish, {_word} in color|colour, {_word}ish")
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
    "beige": "beige, tan, ivory, khaki, off white, cream colored|coloured",
    "dark": "dark, dark colored|coloured",
    "pale": "pale, light colored|coloured",
}.items():
    _add("COLOR", _name, _words)
_add("SHADE", "", "light, bright, deep")
_add("NON", "", "non")

for _name, _plain, _most in (
    ("big", "big, large, huge, giant", "biggest, bigger, largest, larger"),
    ("small", "small, little, tiny, mini", "smallest, smaller, littlest, tiniest"),
    ("tall", "tall", "tallest, taller"),
    ("short", "short", "shortest, shorter"),
    ("long", "long", "longest, longer"),
    ("wide", "wide, broad", "widest, wider"),
    ("narrow", "narrow, thin, slim, skinny", "narrowest, narrower, thinnest, thinner, skinnier"),
    ("high", "high", "highest, higher, upper, uppermost, topmost, higher|highest up"),
    ("low", "low", "lowest, lower, bottommost, lower|lowest down"),
):
    _add("SIZE", _name, _plain)
    _add("SUPER", _name, _most)
_add("SIZE", "high", "high up, up high")
_add("SIZE", "low", "low down, down low")
_add("SUPER", "high", "top most, at|on|from the very top, at|from the top, on the top _|row")
_add("SUPER", "low", "bottom most, at|on|from the _|very bottom")
_add("SUPER", "dark", "darker|darkest _|colored|coloured")
_add("SUPER", "light", "lighter|lightest|brighter|brightest|paler|palest _|colored|coloured")

# The solver measures these.
QUALITIES = {
    "round": "round|circular|oval|rounded|cylindrical _|shaped, circle shaped",
    "square": "square _|shaped",
    "rectangular": "rectangular|rectangle|oblong _|shaped",
    "empty": "empty, bare, with|has|have|having nothing on|in _|it|them, with|has nothing on top",
    "cluttered": "cluttered, messy, messier, full, fuller, with|has the most stuff|things|items",
    "lone": """lone, alone, single, solitary, isolated, solo, _|all by itself, on its own,
        away|apart|separate|separated from the others|rest""",
    "grouped": """grouped, together, side by side, in a row|line|group|pair|cluster|stack|pile,
        next to each other, next to one another""",
}
for _name, _words in QUALITIES.items():
    _add("QUALITY", _name, _words)
# Boxes do not show these, so they are reported.
for (
    _word
) in items("""wooden, wood, metal, metallic, steel, plastic, leather, marble, fabric, wicker,
    ceramic, cardboard, velvet, striped, patterned, floral, checkered, colorful, colourful, shiny,
    open, opened, closed, shut, broken, clean, dirty, old, new, modern, antique, soft, comfy,
    comfortable, fancy, plain, padded, cushioned, upholstered, armless, wheeled, rolling, swivel,
    folded, unmade, lit, unlit, transparent, curved, crooked, upright, outdoor, indoor, heavy,
    thick, thicker, flat, upstairs, downstairs, outside"""):
    _add("QUALITY", _word, _word)

_add("REL", "on", "on, upon, atop, onto, on _|the top of, ontop _|of, on top, up on, on to")
_add("REL", "in", "in, inside _|of, within, into")
_add("REL", "above", "above, over, up|high above")
_add("REL", "below", "below, under, beneath, underneath, down below")
_add(
    "REL",
    "near",
    """near _|to|by, nearby, next|close|adjacent to, close by, beside, besides, by, at, around,
    alongside, along, against, up against, surrounding, flanking, touching, neighboring,
    not far from, in the vicinity of, at|on|by|to the side|sides|foot|edge of, all round,
    attached|connected to, adjoining, _|on|along the same wall|side as, closely to,
    _|on the same side of the room as,
    on either|each|both side|sides of""",
)
_add("REL", "far", "far _|away from, away from")
_add("BETWEEN", "", "_|in|halfway|midway between, inbetween")
_add("SUPER", "high", "top")
_add("SUPER", "low", "bottom")

# A side is a PLACE among things of a kind ("the left one"), or a relation to an anchor.
for _side in ("left", "right"):
    _hand = f"{_side} _|hand _|side|end"
    _add("PLACE", _side, f"{_hand}, {_side}most, {_side} most, {_side}hand _|side")
    _add("PLACE", _side, f"on|to|at|in|from|toward|towards _|the _|far|very {_hand}")
    _add(
        "PLACE", _side, f"far|farthest|furthest|farther|further|most|closest _|to|on _|the {_side}"
    )
    _add("PLACE", f"own {_side}", f"_|on|to|at your|my _|far {_hand}, to the {_side} of you|me")
    _add("REL", _side, f"{_hand} of, on|to|at|in _|the _|far|immediate {_hand} of, {_side} from")
    _add("ITS", _side, f"on|to|at its|their {_hand}")
    _add("TURN", _side, f"turn|turning|bear|veer _|to _|the|your {_side}, take|make a {_side}")
_add("TURN", "behind", "turn|turning around|round|back")
_add("PLACE", "front", "front, frontmost, in|at|on|from|toward|towards _|the _|very front")
_add("PLACE", "behind", "back, rear, backmost, backward, backwards, in back")
_add("PLACE", "behind", "in|at|on|from|toward|towards the _|very|far back|rear")
_add("PLACE", "own front", "in front of you|me, ahead of you|me, straight ahead")
_add("PLACE", "own behind", "behind you|me")
_add("AHEAD", "", "ahead, forward, forwards, straight _|on|forward")
_add("REL", "front", "in|at|on _|the front of, infront _|of, front of")
_add("REL", "behind", "behind, in|at|on _|the back of, beyond, on the far|other side of")
_add("REL", "opposite", "opposite _|to|of|from, across from, on the opposite side of")
_add("REL", "opposite", "across the room from, diagonal|diagonally _|across from|to")
for _place, _words in {"middle": "middle|center|centre", "end": "end", "corner": "corner"}.items():
    _add("PLACE", _place, f"_|in|at|on|toward|towards _|the _|very|dead|far {_words}")
    _add("REL", _place, f"_|in|at|on|near|toward|towards _|the _|very|dead|far {_words} of")
_add("PLACE", "middle", "central, centered, centred, middlemost")
_add("PLACE", "corner", "in|into a|the corner, in the corners")
_add("REL", "end", "at|on the head of, at|on one|either|each end of")
_add("FACE", "", "facing|faces|face _|toward|towards, pointing|pointed|turned at|to|toward|towards")
_add("FACE", "look", "looking|look|staring|stare _|straight|directly at|toward|towards|into")
_add("FACE", "look", "looking out _|of, watching, viewing, turn to face")
_add("AVERTED", "", "facing|faces|turned away from, with|has|have its|their back|backs to|toward")
_add("VIEW", "origin", "_|as seen|viewed from, with your back to|against, your back is to")
_add("LIMIT", "within", "within")
_add("LIMIT", "near", "less|closer|nearer than, no more|farther|further than, at most")
_add("LIMIT", "far", "more|farther|further than, at least")

_add("EXTREME", "closest", "closest, nearest, closer, nearer, most close, least distant|far")
_add(
    "EXTREME", "farthest", "farthest|furthest|farther|further _|away, _|the most distant|remote|far"
)
_add(
    "EXTREME",
    "farthest",
    "_|on|at the opposite|other|far side, on|at the opposite|other|far side|end of the room",
)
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
_add("IS", "", "is, are, was, were, be, is|are there, exist, will|would|should be")
_add("IS", "there", "there is|are, theres, there will|should be, you will see|find, youll see")
_add("ITIS", "", "itd|itll be, this is, theyre")
_add("DOES", "", "does, do")
_add("NOT", "", "not, isnt, arent, neither, doesnt, does not, wont be, nowhere")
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
    parked, stored, leaning, arranged, stacked, tucked, put, seen, visible, present, sat, seated,
    stood, pushed, pulled, set, lined up, stands|stand|standing|sticks|sticking out,
    sticks|sticking up, ends|ended up, goes, belongs, appears, looks, seems""",
)

_add("POSED", "stance", "standing, stood, sitting, sit, sat, seated, lying, lie, laying, lay")

_add(
    "COUNT",
    "",
    """how many, howmany, how much, count _|up, tally _|up, count|tally how many, enumerate,
    _|the _|total number|count|amount|quantity|sum of, total of""",
)
_add(
    "FIND",
    "",
    """find _|me, locate, identify, show _|me|us, point _|me out|to|at,
    look|search|looking|searching for, wheres, whats, what, where is|are, highlight, mark, spot,
    detect, grab, indicate, tell me, give|get me, go _|and find,
    is|are there a|an|any, do|can you see a|an|any|the, the location|position of, know,
    where did i|you|we leave|put, which one|object|item is""",
)
_add(
    "FIND",
    "pick",
    """pick _|out, select, choose, click _|on, go for|with, i|you|we want|need|mean|seek,
    you are|were looking for, youre looking for, talking about, referring to""",
)
_add(
    "GO",
    "",
    """go, goto, walk, move, head, drive, navigate, travel, proceed, come, run, roll, continue,
    return, approach, visit, reach, get, take, follow, use, pass, cross, squeeze, slip, cut, swing,
    make|find your|a way, take|bring|lead|guide me|us, get me|us to,
    check out,
    carry on, keep going, hurry, wander, enter, traverse, arrive, thread, weave, steer, been,
    gone, went, visited, passed, reached, walked, driven, moved, approached, taken, arrived,
    stopped, waited, paused, halted, swung, crossed, headed, navigated, travelled, traveled,
    dropped|called|popped by|in,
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
_add("GOING", "via", "stopping|dropping|calling|popping by|off|over|in")
_add("GOING", "via", "_|with|making a _|quick|brief|short stop|visit at|by|near|to")
_add("GO", "", "make|pay a _|quick|brief|short stop|visit at|by|near|to")
_add("GO", "", "stop|drop|call|pop off|over|in, pop")
_add("GO", "start", "start|begin _|with")
_add("GO", "enter", "enter, come|walk|step in|inside")
_add("GOING", "enter", "entering, coming|walking|stepping in|inside")
_add("GO", "return", "return, come|go|head|drive|walk|get back, go|return|head home")
_add("GOING", "return", "returning, coming|going|heading back")
_add("GOING", "", "hitting, bumping, stepping")
_add(
    "STOP",
    "",
    """stop, stopping, halt, park, wait, stay, stand, remain, pausing, halting,
    come to a stop|halt|rest, pause, settle""",
)
_add("STOP", "last", "finish|finishing|end|ending _|up")
_add("STOP", "stance", "stand")
_add("STOP", "stay", "stay, staying, remain, keep, keeping")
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
_add("VIA", "", "via, by way of, not without, keeping|sticking|staying to|near|close")
_add("MEANWHILE", "", "on|along the|your way _|there, en route, meanwhile")
_add("BEFORE", "", "before, prior to, on the|your way to, en route to, as you go to")
_add("AFTER", "", "after, once, when, only after, as soon as, subsequent to, provided _|that")
_add("AFTER", "", "do that|this|so|it _|only after|once|when")
_add("IF", "", "if, imagine, assuming, assume, suppose, pretend")
_add("EXCEPT", "", "except _|for, excluding, other|rather than, apart from, instead of, ignoring")
_add("EXCEPT", "", "not counting|including, ignore, as opposed to")
_add("EARLIER", "", "before that|this|then, before doing that|so|this, beforehand, but first")
_add("EARLIER", "", "before anything|everything else, but firstly|earlier, but to start|begin with")
_add("ORD", "1", "comes first")
_add(
    "THEN",
    "",
    """then, next, afterwards, afterward, after that|this|which, from there, later, followed by,
    subsequently, secondly, thirdly, firstly, first of all, to start|begin with, once there,
    once|when you are there|done, once|when youre there|done, once|when you get there""",
)
_add(
    "THEN",
    "last",
    "finally, lastly, last, at last, in the end, eventually, last of all, comes last",
)
_add("WHILE", "", "while, whilst, as, so")
# What follows these is a condition or a comparison that the grammar does not cover.
_add(
    "CUT",
    "",
    "than, fewer than, unless, because, same, the most|fewest|least",
)
_add(
    "VAGUE",
    "",
    """more, fewer, less, pick up, north, south, east, west, twice, clockwise, anticlockwise,
    counterclockwise, parallel, perpendicular, turned|switched on|off""",
)
_add(
    "SKIP",
    "",
    """please, pls, plz, kindly, thanks, thank you, thanks a lot, cheers, hello _|there, hi
    _|there, hey _|there, ok, okay, yo, um, uh, well, now, right now, just, also, still, ever,
    very, really, exactly, directly, immediately, currently, actually, simply,
    quickly, slowly, carefully, again, there, here, over there|here, in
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
    down, i, we, too, like, about, for, only, got, does the|this room|scene|house have, slightly,
    almost, nearly, roughly, approximately, kind|sort of, kinda, a bit|tad, a little bit, quite,
    pretty, fairly, somewhat, much, most, maybe, probably, basically, mostly, all the way _|over,
    correct, desired, will, would, should, itself, in question, hint, yes, yeah, alright,
    on your back, of all, of the bunch|lot,
    _|in the same room, same room""",
)

PATH_WORDS = frozenset(
    items("""path, pathway, way, route, gap, passage, passageway, space, area, aisle, opening, spot,
    corridor, hall, hallway, walkway, region, zone, lane, point, place, shortcut, side, vicinity""")
)
ROOM_WORDS = frozenset(items("room, scene, house, apartment, flat, place, building, home, space"))
METRES = {
    **dict.fromkeys(items("m, meter, meters, metre, metres"), 1.0),
    **dict.fromkeys(items("cm, centimeter, centimeters, centimetre, centimetres"), 0.01),
    **dict.fromkeys(items("ft, foot, feet"), 0.3048),
    **dict.fromkeys(items("inch, inches"), 0.0254),
    **dict.fromkeys(items("yards, yd"), 0.9144),
    "mm": 0.001,
}
UNITS = frozenset([*METRES, *items("seconds, minutes, degrees, steps, paces, times")])
