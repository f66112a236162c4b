"""`xiao-hei replay` of a bag: play it through the graph, and record that as a run."""

from __future__ import annotations

import csv
import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from rich.console import Console

from xiao_hei_vln.cli.narration import describe, plain
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.replay.world import (
    OutageWatch,
    RecordedWorld,
    check_seen,
    replay_task,
    with_time_for,
)
from xiao_hei_vln.language.lexicon.lookalikes import detector_labels
from xiao_hei_vln.language.parse import check_question
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.messages import VLMInput
from xiao_hei_vln.mission.looks import LOOKS
from xiao_hei_vln.mission.map_picture import map_png
from xiao_hei_vln.mission.replay import Replay
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.detection.factory import build_detector, detector_kind
from xiao_hei_vln.outputs import dated_folder
from xiao_hei_vln.perception.detectors.inputs import check_labels
from xiao_hei_vln.robot.profile import load_profile
from xiao_hei_vln.ros.bag_reader import BagReader
from xiao_hei_vln.ros.bags import Bag
from xiao_hei_vln.ros.config import load_ros_settings
from xiao_hei_vln.ros.rgbd.bag import RgbdBag, is_rgbd
from xiao_hei_vln.runtime import loop, runs
from xiao_hei_vln.runtime.responder import Offline, Responder
from xiao_hei_vln.settings import Settings, load_settings

# What is mapped when neither a question nor labels say.
FURNISHINGS = (
    *("chair", "sofa", "stool", "table", "bed", "cabinet", "shelf", "door", "window", "lamp"),
    *("picture", "tv", "computer monitor", "potted plant", "pillow", "trash can", "sink"),
)
_PROFILE_KEYS = {
    "image_topic": "color_topic",
    "depth_topic": "depth_topic",
    "registered_scan_topic": "scan_topic",
}
_PATIENCE = 300.0  # seconds for one image, when a model draws the boxes


def replay_bag(
    source: Path,
    out: Path | None,
    question: str | None,
    labels: Sequence[str],
    spacing: float | None,
    robot: str | None,
    memory: Path | None,
    topics: Mapping[str, str | None],
    as_json: bool,
) -> None:
    """Bad input is refused before a detector is loaded or anything is written."""
    question = None if question is None else check_question(question)
    task = replay_task(question) if question else None
    names = _vocabulary(task, labels)
    spacing = LOOKS.same_place if spacing is None else spacing
    if not 0 <= spacing < math.inf:
        raise InputError(f"--spacing {spacing}: should be 0 metres or more")
    if out and (out.is_file() or out.suffix.lower() == ".rrd"):
        raise InputError(f"--out {out}: for a bag it is a folder. Replay that to get an .rrd file")
    if out and out.resolve() in (source.resolve(), source.resolve().parent) and _holds_bag(source):
        raise InputError(f"--out {out}: is the bag's own folder; choose another")
    settings, console = load_settings(robot=robot, memory_dir=memory), Console(stderr=as_json)

    with ExitStack() as stack:
        reader = stack.enter_context(closing(BagReader(source)))
        if "robot" not in settings.model_fields_set and _looks_rgbd(reader, topics):
            settings = settings.model_copy(update={"robot": "rgbd"})
        bag = _open(reader, settings, topics)
        snapshots = bag.snapshots(settings.vlm_tick_hz) if isinstance(bag, Bag) else bag.snapshots()
        model = connect(settings) if detector_kind(settings) == "vlm" else None
        if model:
            stack.callback(model.close)
            model.wait_ready(_PATIENCE)
        # The rules answer, whichever model draws the boxes.
        by_rules = with_time_for(settings, bag.seconds).model_copy(update={"policy": "rules"})
        responder = Responder(
            by_rules,
            detector=build_detector(settings, model),
            listeners=[OutageWatch()],
            offline=Offline(replay=Replay(spacing, tuple(names))),
        )
        stack.callback(responder.close)
        if model:
            model.on_receipt = responder.record_receipt
        folder = runs.RunFolder(out or dated_folder(settings.vlm_log_dir), quiet=True)
        responder.record_in(folder.path)
        responder.start_clock(0.0)
        world = RecordedWorld(
            _with_progress(snapshots, bag.seconds, responder, console),
            question or "",
            has_terrain="terrain" in bag.topics,
            on_end=lambda: _finish(responder),
        )
        answer = loop.run(world, responder)
        space, kept = responder.workspace(), responder.memory

    session = folder.path / runs.SESSION
    if session.is_file():
        about = {"bag": bag.path.name, "labels": names}
        folder.write_json(runs.SESSION, runs.read_json(session) | about)
    scene = space.maps.objects.scene().to_dict()
    tally = Counter(item["label"] for item in scene["objects"]).most_common()
    found = ", ".join(f"{label} {count}" for label, count in tally) or "no object"
    console.print(plain(f"From {len(space.looks)} images: {found}"), soft_wrap=True)
    if answer is None:
        folder.write(runs.MAP, map_png(space, bag.path.name[:200]))
    if (folder.path / runs.MAP).is_file():
        console.print(plain(f"Scene graph and map: {folder.path}", "dim"), soft_wrap=True)
    if kept and kept.is_saved:
        console.print(plain(f"Memory: {kept.folder}", "dim"), soft_wrap=True)
    if answer:
        console.print(plain(f"Answer: {describe(answer)}", "bold green"), soft_wrap=True)
        console.print(plain(f"Why: {answer.rationale}"), soft_wrap=True)
    if task and task.unparsed:
        console.print(plain(f"Not understood: {'; '.join(task.unparsed)}", "yellow"))
    if as_json:
        levelling = bag.levelling if isinstance(bag, Bag) else None
        result = {
            "type": task.kind if task else None,
            "answer": answer.model_dump(mode="json") if answer else None,
            "unparsed": task.unparsed if task else [],
            "images": len(space.looks),
            "labels": names,
            "scene_graph": scene,
            "levelled_by": None if levelling is None else levelling.as_quat().tolist(),
            "run_dir": str(folder.path),
        }
        print(json.dumps(result | ({"memory_saved": kept.is_saved} if kept else {})))


def _looks_rgbd(reader: BagReader, topics: Mapping[str, str | None]) -> bool:
    """The challenge robot may carry a depth camera too, so its lidar and its flags come first."""
    if topics["depth_topic"]:
        return True
    scan = topics["registered_scan_topic"] or load_ros_settings().registered_scan_topic
    has_lidar = reader.topics.get("/" + scan.lstrip("/"), "").endswith("PointCloud2")
    if has_lidar or topics["odometry_topic"] or topics["terrain_topic"]:
        return False
    return is_rgbd(reader)


def _open(reader: BagReader, settings: Settings, topics: Mapping[str, str | None]) -> Bag | RgbdBag:
    profile, given = (
        load_profile(settings.robot),
        {k: v for k, v in topics.items() if v is not None},
    )
    foreign = ("odometry_topic", "terrain_topic") if profile.kind == "rgbd" else ("depth_topic",)
    if flag := next((name for name in foreign if name in given), None):
        raise InputError(f"--{flag.replace('_', '-')} is not for the robot {settings.robot}")
    if profile.kind == "challenge":
        return Bag(reader, load_ros_settings(**given), settings.camera_offset)
    names = {_PROFILE_KEYS[name]: topic for name, topic in given.items()}
    return RgbdBag(reader, profile.ros.model_copy(update=names))


def _finish(responder: Responder) -> None:
    if responder.memory and responder.memory.is_undecided:
        raise InputError(
            f"the bag has too little range data to check the memory {responder.memory.folder}"
        )
    check_seen(responder.workspace())
    responder.end_recording()


def _holds_bag(source: Path) -> bool:
    return source.is_dir() or (source.parent / "metadata.yaml").is_file()


def _vocabulary(task: Task | None, labels: Sequence[str]) -> list[str]:
    rows = csv.reader((" ".join(text.split()) for text in labels), skipinitialspace=True)
    extra = check_labels(name for row in rows for name in row)
    if labels and not extra:
        raise InputError("--labels names nothing; try --labels chair,table")
    return check_labels([*(detector_labels(task) if task else ()), *extra] or FURNISHINGS)


def _with_progress(
    snapshots: Iterator[VLMInput], seconds: float, responder: Responder, console: Console
) -> Iterator[VLMInput]:
    with console.status("Reading the bag") as status:
        for snapshot in snapshots:
            used = len(responder.workspace().looks)
            status.update(f"{snapshot.seconds:.0f} of {seconds:.0f} s, {used} images used")
            yield snapshot
