"""Make those pictured cases of staged_cases.py that `xiao-hei eval prompts` lacks.

The maps, the lists and the pictures come from the agent's own code. The cases are meant to stay
frozen, since baselines are joined on them: to make one again, delete its line. After a run, accept
them as docs/prompts.md says.
"""

import hashlib
import io
import math
from collections import Counter
from functools import cache

import numpy as np
from PIL import Image
from staged_cases import CASES, TOURS, Staged

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.evals.core.jsonl import write_rows
from xiao_hei_vln.evals.regression.calls import Expected
from xiao_hei_vln.evals.regression.points import PICTURED, Point, load_points
from xiao_hei_vln.exploration.offers import Effort
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.messages import ImageFrame, OdomPose, Stamp, VLMInput
from xiao_hei_vln.mission.clock import Clock
from xiao_hei_vln.mission.observations import Look, Maps, Observations
from xiao_hei_vln.mission.pointing import MapFrame
from xiao_hei_vln.mission.task import assess, start_task
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.perception.mosaic import SURROUND
from xiao_hei_vln.policy.briefing import brief
from xiao_hei_vln.policy.counting import tally_here
from xiao_hei_vln.policy.doors import offer_every_door
from xiao_hei_vln.policy.model import Policy
from xiao_hei_vln.policy.pictures import compose
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.prompts.situation import Note, Situation
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.settings import Settings
from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.furnished.library import CREDIT
from xiao_hei_vln.sim.sensing import scan_at
from xiao_hei_vln.sim.sensors.frames import Camera
from xiao_hei_vln.sim.sensors.lidar import SENSOR_HEIGHT
from xiao_hei_vln.sim.vocabulary import best_label
from xiao_hei_vln.sim.world import World

FLAT, SETTINGS = open_scene(None), Settings(_env_file=None)
ROOMS = {"kitchen": lambda x, y: y > 2.3 and x < 4.4, "bedroom": lambda x, y: x > 4.0 and y < 2.8}
DOORS = {"kitchen": (-0.7, 3.6), "bedroom": (5.2, 1.1)}
LONG_EDGE = 1056  # about what is sent in a context of 4,096 tokens
QUALITY, SECONDS_A_LOOK, SMALLEST_AREA = 55, 20, 150


@cache
def world(seed: int) -> World:
    return World(FLAT, seed=seed, world="furnished", furniture=SETTINGS.furniture_dir)


@cache
def sensed(seed: int, pose: tuple[float, float, float]) -> tuple:
    camera = Camera(world(seed).stage, Faults())
    masks = camera.view(pose).masks(list(range(18, len(FLAT.objects))), SMALLEST_AREA)
    return camera.frame(pose, 0).rgb(), *scan_at(world(seed), *pose), masks


def detections(case: Staged, masks: dict, labels: list[str]) -> list[Detection]:
    found = []
    for index, mask in masks.items():
        label = case.names.get(index) or best_label(FLAT.objects[index], tuple(labels))
        if label and index not in case.missed:
            pieces = mask.halves() if index in case.halved else [mask]
            pieces = mask.halves()[:1] if index in case.cropped else pieces
            found += [piece.detection(label, 0.9) for piece in pieces]
    return found


def explored(case: Staged) -> Workspace:
    task = parse_question(" ".join(case.question.replace(case.words, "").split()))
    task.unparsed += [case.words] if case.words else []
    seen = Observations(Maps.empty(SETTINGS.camera_offset))
    space = Workspace(seen, {"question": case.question, "rationales": []})
    extra = ["refrigerator"] if case.tool == "search_objects" else []
    space = space.after(start_task(space, task, 0, extra))
    for number, pose in enumerate(TOURS[case.tour], 1):
        rgb, scan, terrain, masks = sensed(case.seed, pose)
        seconds, labels = number * SECONDS_A_LOOK, space.state["labels"]
        frame = ImageFrame.from_rgb(rgb, seconds)
        odometry = OdomPose.planar(*pose, z=SENSOR_HEIGHT, seconds=seconds)
        sensors = {"image": frame, "pose": odometry, "registered_scan": scan}
        stamp = Stamp.from_seconds(seconds)
        seen.add([VLMInput(tick_id=number, tick_time=stamp, terrain_local=terrain, **sensors)])
        look = Look(seconds, frame, odometry, detections(case, masks, labels))
        seen.add_look(look, labels, number, keep_picture=True)
        seen.refresh()
        space = space.after({"seconds": seconds, "trigger": "arrived", "decisions": 2})
        space = space.after(assess(space))
        space = space.after({"tallies": tally_here(space)})
    # Except at a choice of doors, the search is over: no viewpoint is left to try.
    offers = case.room and case.tool != "go_to_point"
    return space.after(offer_every_door(space, "directed", Effort())) if offers else space


def mapped(space: Workspace, true_id: int) -> list[int]:
    """The ids under which the agent has a true object, the best fit first."""
    box = FLAT.objects[true_id].box
    apart = {i: math.dist(item.box.center, box.center) for i, item in space.known.items()}
    return [i for i in sorted(apart, key=apart.get) if apart[i] < max(0.35 * max(box.size), 0.12)]


def pointing(case: Staged, true_id: int) -> list[Expected]:
    """Its box in each view of the surround that holds most of it."""
    mask = sensed(case.seed, TOURS[case.tour][-1])[3].get(true_id)
    calls: list[Expected] = []
    (top, bottom), side = SURROUND.band, SURROUND.tile
    for index, view in enumerate(SURROUND.views if mask else ()):
        x1, y1, x2, y2 = view.box_from_panorama(mask.detection("", 1).bbox_xyxy)
        if 0 < (x1 + x2) / 2 < side and x2 - x1 < side:
            row, column = divmod(index, 2)
            left, right = np.interp([x1, x2], [0, side], [500 * column, 500 * column + 500])
            up, down = np.interp([y1, y2], [top, bottom], [500 * row, 500 * row + 500])
            sides = {"left": left, "top": up, "right": right, "bottom": down}
            calls.append(
                Expected(tool="point_at_object", args={k: round(v) for k, v in sides.items()})
            )
    return calls


def doorway(space: Workspace, room: str) -> list[dict[str, int]]:
    """The floor just inside a room's door, in the first picture and on the map."""
    xy, shot = DOORS[room], space.observations.shot
    u, v, _ = space.maps.objects.camera_at(shot.pose).project([*xy, 0.0])
    (top, bottom), side = SURROUND.band, SURROUND.tile
    ((across, down),) = MapFrame.of(space).to_shares([xy])
    spots = [(2, across / 2, down)]
    for index, view in enumerate(SURROUND.views):
        x, y = view.from_panorama(u, v)
        if 0 < x < side and top < y < bottom:
            spots.append(
                (1, (index % 2 + x / side) / 2, (index // 2 + (y - top) / (bottom - top)) / 2)
            )
    return [{"picture": n, "x": round(1000 * x), "y": round(1000 * y)} for n, x, y in spots]


def right_calls(case: Staged, space: Workspace, situation: Situation) -> list[Expected]:
    def call(tool: str, **arguments: object) -> Expected:
        return Expected(tool=tool, args=arguments)

    if case.tool == "go_to_point":
        return [call("go_to_point", **spot) for spot in doorway(space, case.room)]
    if case.tool == "zoom_in":
        points = pointing(case, case.answer[0])
        return [*points, *(call("zoom_in", **each.args) for each in points)]
    if case.room:
        offers = enumerate(space.state["viewpoints"], 1)
        inside = [number for number, offer in offers if ROOMS[case.room](*offer["xy"])]
        return [call("go_to_viewpoint", viewpoint_id=number) for number in inside]
    right = [i for true_id in case.answer for i in mapped(space, true_id)[:1]]
    if case.tool == "name_picture":
        situation.inspecting = right[0]
        return [call(case.tool, label=FLAT.objects[case.answer[0]].label)]
    if case.tool == "name_pictures":
        situation.checking = right
        return [call(case.tool, labels=[FLAT.objects[i].label for i in case.answer])]
    if case.tool:
        return [
            call(case.tool, **({"object_id": right[0]} if case.tool == "approach_object" else {}))
        ]

    options = situation.parts[0].options
    chosen = [option.ids[0] for option in options if option.chosen]
    calls = [each for true_id in case.missed for each in pointing(case, true_id)]
    if situation.kind == "numerical":
        calls.append(call("commit_count", value=len(case.answer)))
    elif right and situation.kind == "object_reference":
        calls.append(call("commit_object", object_id=right[0]))
    elif right:
        calls.append(call("follow_route", object_ids=right))
    if case.halved:
        first, second = (option.ids[0] for option in options[:2])
        calls.insert(0, call("merge_objects", first_id=first, second_id=second))
    elif case.cropped:
        left_out = [i for i in right if i not in chosen]
        for ids in (left_out, right):
            calls.append(call("judge_objects", object_ids=ids, words="on the sofa", holds=True))
    elif not case.missed and (wrong := [i for i in chosen if i not in right]):
        # Ruling out the other wrong candidates as well does no harm.
        others = [option.ids[0] for option in options if option.ids[0] not in right]
        mends = [call("exclude_objects", object_ids=ids) for ids in (wrong, others)]
        if case.names:
            mends.insert(0, call("correct_object", object_id=wrong[0]))
        calls = [*mends, *calls, *(call("inspect_object", object_id=i) for i in wrong)]
    return list({str(each): each for each in calls}.values())


def stored(picture: np.ndarray) -> str:
    buffer = io.BytesIO()
    image = Image.fromarray(picture)
    image.thumbnail((LONG_EDGE, LONG_EDGE), Image.Resampling.LANCZOS)
    image.save(buffer, "JPEG", quality=QUALITY, optimize=True)
    name = f"frames/{hashlib.sha256(buffer.getvalue()).hexdigest()[:12]}.jpg"
    (PICTURED / name).write_bytes(buffer.getvalue())
    return name


def frozen(case: Staged, case_id: str) -> Point:
    space, clock = explored(case), Clock(SETTINGS.time_limit)
    clock.begin_tick(space.state["seconds"])
    policy = Policy(SETTINGS, model=object(), prompts=Prompts(), clock=clock)  # type: ignore[arg-type]
    situation = brief(space, policy)
    if case.tool == "search_objects":
        added = {"tool": "add_labels", "args": {"labels": ["refrigerator"]}}
        said = {"rationale": "An icebox is a refrigerator.", "result": "Looking for them."}
        situation.notes = [Note(tick=1, seconds=1, by="model", **added, **said)]
    accept = right_calls(case, space, situation)
    draw = compose.for_naming if situation.naming_tool else compose.for_decision
    return Point(
        id=case_id,
        question=case.question,
        images=[stored(picture) for picture in draw(space, situation)],
        situation=situation,
        accept=accept,
        source=f"staged in the furnished flat at seed {case.seed}; model-labelled",
    )


def main() -> None:
    (PICTURED / "frames").mkdir(parents=True, exist_ok=True)
    kept = {point.id: point for point in load_points([PICTURED])} if PICTURED.exists() else {}
    numbers: Counter[str] = Counter()
    named = []
    for case in CASES:
        numbers[case.family] += 1
        named.append((case, f"{case.family}-{numbers[case.family]}"))
    points = []
    for case, case_id in sorted(named, key=lambda pair: pair[0].seed):
        try:
            points.append(kept.get(case_id) or frozen(case, case_id))
            points[-1].check()
        except (ValueError, LookupError) as error:
            print(f"{case_id} cannot be staged: {error}")
    write_rows(PICTURED / "cases.jsonl", (p.row() for p in sorted(points, key=lambda p: p.id)))
    used = {file for point in load_points([PICTURED]) for file in point.files}
    for file in set((PICTURED / "frames").iterdir()) - used:
        file.unlink()
    (PICTURED / "CREDITS.txt").write_text(f"{CREDIT}\n")


if __name__ == "__main__":
    main()
