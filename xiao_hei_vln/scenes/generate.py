"""Seeded multi-room scenes, with questions whose answers are known by construction."""

from __future__ import annotations

from random import Random

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.generator import questions
from xiao_hei_vln.scenes.generator.describe import Describer
from xiao_hei_vln.scenes.generator.furnish import furnish
from xiao_hei_vln.scenes.generator.groups import Group
from xiao_hei_vln.scenes.generator.hazards import underfoot, with_narrow_doors
from xiao_hei_vln.scenes.generator.instructions import Instructor
from xiao_hei_vln.scenes.generator.layout import Plan, lay_out, shell
from xiao_hei_vln.scenes.generator.lived_in import LivedInGroup
from xiao_hei_vln.scenes.generator.pieces import Piece, rounded
from xiao_hei_vln.scenes.generator.spatial import SpatialAsker
from xiao_hei_vln.scenes.generator.walkway import Walkway
from xiao_hei_vln.scenes.palette import PAINT
from xiao_hei_vln.scenes.scene import Case, Scene

MAX_ROOMS = 40

_ATTEMPTS = 50


def generate(
    seed: int,
    rooms: int | None = None,
    *,
    hazards: bool = True,
    spatial: bool = False,
    lived_in: bool = False,
) -> tuple[Scene, list[Case]]:
    """A scene with one count, two references and two instructions.

    It has `rooms` furnished rooms (by default 2 to 5), and perhaps corridors besides. Its name,
    `generated:SEED` or `generated:SEED:ROOMS`, opens the same scene again. Without `hazards` it has
    wide doors and a clear floor, and its name starts with `generated-plain`. With `spatial` the
    scene is the same, and its questions are up to five others, about rooms and sides. With
    `lived_in` its furniture is as varied and crowded as real furniture, it has hazards, and its
    name starts with `lived-in`.
    """
    if seed < 0:
        raise InputError(f"a scene's seed must be 0 or more, not {seed}")
    if rooms is not None and not 1 <= rooms <= MAX_ROOMS:
        raise InputError(f"a generated scene has 1 to {MAX_ROOMS} rooms, not {rooms}")
    hazards |= lived_in
    family = "lived-in" if lived_in else "generated" if hazards else "generated-plain"
    name = f"{family}:{seed}" if rooms is None else f"{family}:{seed}:{rooms}"
    # Hazards have their own draws, so that the rooms and furniture are the same without them.
    rng, hazard_rng = Random(int(seed)), Random(f"hazards {seed}") if hazards else None
    room_count = rooms or rng.choice([2, 2, 3, 3, 3, 4, 4, 5])
    style = LivedInGroup if lived_in else Group
    for _ in range(_ATTEMPTS):
        plan, pieces, walkway = _build(rng, room_count, hazard_rng, style)
        if walkway.serves_every_room(walkway.open) and (asked := _ask(rng, seed, pieces, walkway)):
            if spatial:
                describer = Describer(Random(f"spatial {seed}"), pieces)
                asked = SpatialAsker(describer, plan, walkway).questions()
            series = name.replace(":", "-") + ("-s" if spatial else "-q")
            cases = [
                Case(f"{series}{number}", name, *question, source="generated")
                for number, question in enumerate(asked, 1)
            ]
            return Scene(name, tuple(map(_scene_object, pieces))), cases
    raise InputError(f"{name} has no layout with five clear questions; try another seed")


def _build(
    rng: Random, room_count: int, hazard_rng: Random | None, style: type[Group]
) -> tuple[Plan, list[Piece], Walkway]:
    plan = lay_out(rng, room_count)
    furniture = furnish(rng, plan, style)
    if hazard_rng:
        plan = with_narrow_doors(hazard_rng, plan)
        furniture = [*furniture, *underfoot(hazard_rng, plan, furniture)]
    pieces = [*shell(plan), *furniture]
    for object_id, piece in enumerate(pieces):
        piece.object_id, piece.box = object_id, rounded(piece.box)
    return plan, pieces, Walkway(plan, pieces)


def _ask(rng: Random, seed: int, pieces: list[Piece], walkway: Walkway) -> list[questions.Question]:
    """All five questions, or none if the scene cannot support them."""
    describer = Describer(rng, pieces)
    instructor = Instructor(describer, walkway)
    # Every third reference of a run of seeds has a thin or flat target.
    thin = [(2 * seed + index) % 3 == 0 for index in range(2)]
    shunning = rng.random() < 0.6
    asked = [
        questions.count(describer, walkway),
        *questions.references(describer, walkway, thin),
        instructor.instruct(
            goals=rng.choice([1, 2, 2] if shunning else [2, 2, 3]), passage=False, keep_out=shunning
        ),
        instructor.instruct(
            goals=rng.choice([1, 2, 2]), passage=True, keep_out=rng.random() < 0.15
        ),
    ]
    complete = [question for question in asked if question]
    return complete if len(complete) == 5 else []


def _scene_object(piece: Piece) -> SceneObject:
    return SceneObject(
        piece.object_id,
        piece.label,
        piece.box,
        color_rgb=PAINT[piece.color],
        color_name=piece.color,
        color_shares={piece.color: 1.0},
    )
