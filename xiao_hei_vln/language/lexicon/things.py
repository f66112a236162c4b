"""The lexicon's facts about things: how they stand, their rooms, their parts and captions.

A fact is listed under one name. `lexicon` finds it for every spelling and synonym of that name.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from xiao_hei_vln.language.lexicon.nouns import items


class RoomKind(NamedTuple):
    """How to know a kind of room.

    Attributes:
        landmarks: They show such a room from its door.
        contents: They are seldom found in another.
        weight: How surely a landmark names its room. A bed does; a desk may stand in any.
    """

    landmarks: list[str]
    contents: list[str]
    weight: float = 1.0


Trait = Literal[
    "on_floor",
    "on_furniture",
    "on_wall",
    "in_wall",
    "floor_covering",
    "round",
    "stuffed",
    "seat",
    "faced",
    "end_on",
    "built_in",
    "heavy",
]
# A trait also holds for the kinds of a thing: a coffee table stands on the floor as a table does.
TRAITS: dict[Trait, list[str]] = {
    "on_floor": items("""table, desk, sofa, bed, chair, stool, bench, ottoman, nightstand,
        tv cabinet, wardrobe, dresser, refrigerator, column, toilet, bathtub"""),
    # If its foot is hidden, that is by what it stands on, and it does not reach the floor.
    "on_furniture": items("pillow, cup, bowl, kettle, laptop, monitor, microwave, tv"),
    "on_wall": items("artwork, photo, mirror, wall decal, board, clock, map, sign"),
    # From the room it looks as flat as a picture, but it is as deep as its wall.
    "in_wall": items("door, door frame, window, window frame"),
    # Its returns are the floor's, and those that stand out from it belong to the furniture.
    "floor_covering": items("carpet, mat, doormat"),
    "round": items("vase, cup, bowl, bottle, jar, kettle, ball, candle, plant, stool"),
    "stuffed": items("pillow"),
    # A seat turns to what is faced, if one is at hand.
    "seat": items("seat"),
    "faced": items("table, desk, tv, counter, fireplace, piano"),
    # Its front is one of its short sides.
    "end_on": items("bed, toilet"),
    # Nobody moves it, or hardly ever. What has neither trait may be anywhere by tomorrow.
    "built_in": items("""door, door frame, window, window frame, wall, column, stairs, fireplace,
        sink, toilet, bathtub, shower, counter, radiator, stove, oven, range hood, dishwasher"""),
    "heavy": items("""table, desk, sofa, bed, wardrobe, dresser, cabinet, shelf, bookcase,
        nightstand, refrigerator, piano, tv, carpet, curtain, painting, picture, mirror, board"""),
}

ROOM_KINDS = {
    "kitchen": RoomKind(
        items("refrigerator, kitchen counter"),
        items("""kettle, microwave, toaster, oven, stove, range hood, dishwasher, coffee machine,
            knife rack, cutting board, pan, refrigerator, kitchen counter, kitchen island,
            kitchen cabinet, kitchenette"""),
        weight=3.0,
    ),
    "bedroom": RoomKind(
        items("bed"),
        items("nightstand, wardrobe, dresser, alarm clock, quilt, laundry basket"),
        weight=4.0,
    ),
    "living room": RoomKind(
        items("sofa"),
        items("coffee table, tv, tv cabinet, tv remote, side table, fireplace"),
        weight=2.0,
    ),
    "office": RoomKind(
        items("desk"),
        items("laptop, computer, monitor, keyboard, printer, file cabinet, whiteboard"),
    ),
    "bathroom": RoomKind(
        items("toilet, bathtub"), items("towel, toilet paper, soap, shower, toothbrush"), weight=4.0
    ),
    "dining room": RoomKind(items("dining table"), items("plate, tablecloth, wine glass, napkin")),
}

# What may be labelled where the question names only a part of it, or the other way about.
PARTS = {
    "bed": items("headboard, footboard, mattress, bedding, sheet"),
    "lamp": items("lampshade, shade, bulb"),
    "sink": items("tap, vanity"),
    "window": items("blinds, curtain, sill, windowsill, shutter"),
    "door": items("entrance, entry, entryway, exit, handle, doorknob"),
    "dresser": items("drawer"),
    "cabinet": items("drawer, shelf"),
    "computer": items("monitor, keyboard, computer tower"),
    "stove": items("burner"),
    "bookcase": items("book"),
    "stairs": items("step, banister"),
    "shower": items("bathtub"),
}

# Detectors learn from captions. Each row holds the names that captions use for one thing.
CAPTIONS = (
    ("sofa", "couch"),
    ("pillow", "cushion", "throw pillow"),
    ("carpet", "rug"),
    ("tv", "television"),
    ("potted plant", "houseplant"),
    ("column", "pillar"),
    ("speaker", "loudspeaker"),
    ("refrigerator", "fridge"),
    ("trash can", "trash bin", "garbage bin", "waste basket"),
    ("night stand", "nightstand", "bedside table"),
    ("tv cabinet", "tv stand", "media console"),
    ("tv remote", "remote control"),
    ("game controller", "gamepad"),
    ("computer monitor", "monitor"),
    ("bookcase", "bookshelf"),
    ("tap", "faucet"),
    ("stairs", "staircase"),
    ("phone", "telephone"),
    ("eye glasses", "eyeglasses"),
    ("quilt", "duvet"),
    ("range hood", "cooker hood"),
    ("focus light", "spot light", "spotlight", "ceiling spotlight", "recessed ceiling light"),
    ("wall lamp", "sconce"),
    ("wall decal", "wall sticker"),
    ("folding screen", "room divider"),
)
# Words that alone mean something else to a detector: every image is a "photo".
SPELT_OUT = {
    "photo": ("framed photo", "photo frame"),
    "picture": ("picture", "framed picture"),
    "painting": ("painting", "canvas painting"),
    "chess": ("chess set", "chessboard"),
    "mouse": ("computer mouse",),
    "glass": ("drinking glass",),
    "marker": ("marker pen",),
    "file": ("file folder",),
    "map": ("map", "wall map"),
}
