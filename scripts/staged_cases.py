"""The pictured cases of `xiao-hei eval prompts`: what is asked, and what the detector gets wrong.

Numbers are the bundled flat's true ids. What the pictures show at each seed is model-labelled.
"""

from dataclasses import dataclass, field

# Where the robot has looked from, as x, y and yaw. It decides at the last place.
_LIVING = [(0, 0, 0), (-1.2, 0.6, 2.6), (0.8, 1.2, 0), (3.2, 1.2, -0.5), (3.2, -1.4, -2.5)]
_KITCHEN = [(-0.7, 3.6, 1.6), (3.2, 4.0, 1.6), (3.3, 6.2, 2.6), (1.6, 6.7, 3.1), (-1.2, 5.8, 1.6)]
_BEDROOM = [(5.2, 1.0, 0), (5.4, -1.3, -1.0), (7.0, -0.2, 0), (8.6, -1.4, -1.6), (8.6, 0.6, 1.6)]
TOURS = {
    "sofa": [*_LIVING, (1.2, -1.5, -1.6), (0.5, -0.4, -1.1)],
    "tv": [*_LIVING, (1.2, -1.5, -1.6), (2.2, 0.5, 1.5)],
    "counter": [*_KITCHEN, (-0.1, 5.9, 1.5)],
    "table": [*_KITCHEN, (0.3, 5.2, 0)],
    "bed": [*_BEDROOM, (7.0, 0.0, -1.57)],
    "desk": [*_BEDROOM, (7.3, 0.6, 1.3)],
    "kitchen door": [*_LIVING[::-1], (1.2, -1.5, -1.6), (-0.6, 1.3, 1.0)],
    "bedroom door": [*_LIVING[:3], (1.2, -1.5, -1.6), (3.2, -1.4, -2.5), (3.3, 1.6, -0.6)],
    "far": [(0, 0, 0), (0.8, 1.2, 0), (2.2, 0.5, 0.2)],
    "seats": [(0, 0, 0), (0.5, -0.4, -1.1)],
    "start": [(-1.2, 0.6, 2.6), (-1.0, -0.4, 0)],
    "back again": [*_KITCHEN, (-0.6, 1.3, -1.6), (0.5, -0.4, -1.1)],
}


@dataclass(frozen=True)
class Staged:
    """One decision.

    Attributes:
        answer: The objects that the question means.
        names: The wrong label that the detector gives an object, from every place.
        missed, halved, cropped: Objects that it never reports, reports as two, or boxes half of.
        words: What the lists cannot judge. It is cut from the question to make the task.
        room: Where to search next, for a choice of door.
        tool: The right call, where the fault does not imply it.
    """

    family: str
    seed: int
    tour: str
    question: str
    answer: tuple[int, ...] = ()
    names: dict[int, str] = field(default_factory=dict)
    missed: tuple[int, ...] = ()
    halved: tuple[int, ...] = ()
    cropped: tuple[int, ...] = ()
    words: str = ""
    room: str = ""
    tool: str = ""


def _family(name: str, *rows: tuple, key: str = "") -> list[Staged]:
    return [Staged(name, *row[:4], **({key: row[4]} if key else {})) for row in rows]


CASES = [
    *_family(
        "misnamed",
        (1, "sofa", "How many vases are on the coffee table?", (27,), {28: "vase"}),
        (2, "table", "How many cups are on the dining table?", (57, 58), {56: "cup"}),
        (3, "bed", "How many lamps are on a nightstand?", (70,), {71: "lamp"}),
        (1, "counter", "How many bowls are on the kitchen counter?", (48,), {47: "bowl"}),
        (2, "desk", "How many books are on the desk?", (), {74: "book"}),
        (3, "tv", "How many TVs are on the TV cabinet?", (30,), {31: "tv"}),
        (1, "desk", "How many chairs are near the desk?", (75,), {76: "chair"}),
        (2, "tv", "Find the vase closest to the TV.", (27,), {31: "vase"}),
        (3, "counter", "Find the bowl closest to the refrigerator.", (48,), {47: "bowl"}),
        (3, "desk", "Find the trash can closest to the laptop.", (76,), {75: "trash can"}),
        (1, "sofa", "Find the potted plant closest to the armchair.", (32,), {35: "potted plant"}),
        (2, "table", "Find the cup closest to the painting.", (57,), {60: "cup"}),
        (1, "bed", "Find the picture closest to the wardrobe.", (72,), {78: "picture"}),
        (2, "table", "Stop at the bowl closest to the microwave.", (48,), {47: "bowl"}),
        (1, "table", "Stop at the trash can closest to the microwave.", (50,), {49: "trash can"}),
        key="names",
    ),
    *_family(
        "missed",
        (1, "sofa", "How many pillows are on the sofa?", (20, 21, 22), (21,)),
        (2, "sofa", "How many pictures are above the sofa?", (23, 24), (24,)),
        (3, "table", "How many cups are on the dining table?", (57, 58), (57,)),
        (2, "bed", "How many pillows are on the bed?", (66, 67), (66,)),
        (1, "bed", "How many nightstands are near the bed?", (68, 69), (69,)),
        (3, "table", "How many chairs are near the dining table?", (52, 53, 54, 55), (52,)),
        (2, "sofa", "Find the vase on the coffee table.", (27,), (27,)),
        (1, "counter", "Find the kettle on the kitchen counter.", (47,), (47,)),
        (3, "bed", "Find the picture above the bed.", (72,), (72,)),
        (3, "tv", "Find the potted plant next to the TV cabinet.", (32,), (32,)),
        (2, "counter", "Stop at the microwave.", (46,), (46,)),
        key="missed",
    ),
    *_family(
        "doubled",
        (1, "bed", "How many pictures are above the bed?", (72,), (72,)),
        (2, "tv", "How many TVs are on the TV cabinet?", (30,), (30,)),
        (3, "desk", "How many wardrobes are near the trash can?", (77,), (77,)),
        (2, "sofa", "How many sofas are near the coffee table?", (19,), (19,)),
        (1, "table", "How many cabinets are below the painting?", (59,), (59,)),
        key="halved",
    ),
    *_family(
        "looks",
        (2, "sofa", "How many striped pillows are on the sofa?", (22,), "striped"),
        (1, "sofa", "How many patterned pillows are on the sofa?", (21, 22), "patterned"),
        (3, "bed", "How many plain pillows are on the bed?", (67,), "plain"),
        (3, "sofa", "How many abstract pictures are above the sofa?", (24,), "abstract"),
        (1, "tv", "How many switched-on TVs are on the TV cabinet?", (), "switched-on"),
        (2, "tv", "How many switched-on TVs are on the TV cabinet?", (30,), "switched-on"),
        (1, "table", "How many wooden chairs are near the dining table?", (), "wooden"),
        (2, "sofa", "Find the abstract picture above the sofa.", (24,), "abstract"),
        (2, "sofa", "Find the picture of mountains above the sofa.", (23,), "of mountains"),
        (1, "bed", "Find the striped pillow on the bed.", (67,), "striped"),
        (2, "bed", "Find the striped pillow on the bed.", (66,), "striped"),
        (3, "sofa", "Find the striped pillow.", (34,), "striped"),
        (2, "sofa", "Find the plain pillow on the sofa.", (21,), "plain"),
        (3, "sofa", "Stop at the striped pillow.", (34,), "striped"),
        key="words",
    ),
    *_family(
        "door",
        (1, "kitchen door", "Find the pyjamas.", (), "bedroom"),
        (2, "kitchen door", "How many quilts are on the bed?", (), "bedroom"),
        (3, "kitchen door", "Find the toaster.", (), "kitchen"),
        (1, "bedroom door", "Find the toaster.", (), "kitchen"),
        (2, "bedroom door", "Stop at the dishwasher.", (), "kitchen"),
        (3, "bedroom door", "How many pans are on the stove?", (), "kitchen"),
        key="room",
    ),
    *_family(
        "sound",
        (3, "sofa", "How many yellow pillows are on the sofa?", (20, 22)),
        (2, "sofa", "How many pillows are on the sofa?", (20, 21, 22)),
        (1, "counter", "How many chairs are near the dining table?", (52, 53, 54, 55)),
        (2, "counter", "How many bowls are on the kitchen counter?", (48,)),
        (3, "desk", "How many pillows are on the bed?", (66, 67)),
        (1, "sofa", "Find the pillow on the sofa closest to the side table.", (22,)),
        (2, "table", "Find the chair closest to the trash can.", (53,)),
        (3, "bed", "Find the nightstand closest to the mirror.", (68,)),
        (1, "tv", "Find the picture closest to the floor lamp.", (23,)),
        (2, "bed", "Stop at the nightstand with a book on it.", (69,)),
    ),
    *(
        Staged("naming", seed, tour, question, answer, names, tool=tool)
        for seed, tour, question, answer, names, tool in [
            (1, "sofa", "Find the plate.", (42,), {42: "plate"}, "name_picture"),
            (2, "desk", "Find the stool.", (76,), {76: "stool"}, "name_picture"),
            (3, "table", "Find the vase.", (60,), {}, "name_picture"),
            (1, "table", "Count the bowls.", (48, 56, 60), {60: "bowl"}, "name_pictures"),
            (2, "bed", "Count the pillows.", (66, 67, 70), {70: "pillow"}, "name_pictures"),
        ]
    ),
    Staged("tools", 1, "far", "Find the chair near the desk.", (75,), tool="approach_object"),
    Staged("tools", 2, "back again", "Find the icebox.", missed=(49,), tool="add_labels"),
    Staged("tools", 3, "back again", "Find the icebox.", (49,), tool="search_objects"),
    Staged("moves", 1, "seats", "How many pillows are on the sofa?", (20, 21, 22), cropped=(19,)),
    Staged(
        "moves", 2, "seats", "How many yellow pillows are on the sofa?", (20, 22), cropped=(19,)
    ),
    Staged("moves", 1, "kitchen door", "Find the toaster.", room="kitchen", tool="go_to_point"),
    Staged("moves", 2, "bedroom door", "Find the pyjamas.", room="bedroom", tool="go_to_point"),
    Staged("moves", 3, "start", "Find the photo near the TV.", (31,), missed=(31,), tool="zoom_in"),
]
