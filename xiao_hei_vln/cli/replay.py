"""`xiao-hei replay`: look through a recorded run, or run perception over a ROS 2 bag."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from xiao_hei_vln.errors import InputError


def _for_bags(text: str) -> typer.models.OptionInfo:
    return Option(help=text, rich_help_panel="For a bag")


def command(
    source: Annotated[
        Path, Argument(help="A run's folder, or a bag: its folder, an .mcap or a .db3 file.")
    ],
    out: Annotated[
        Path | None,
        Option(
            help="For a run, an .html or .rrd file in place of the viewer. For a bag, a folder."
        ),
    ] = None,
    question: Annotated[str | None, _for_bags("A count or a reference to answer.")] = None,
    labels: Annotated[list[str] | None, _for_bags("What else to map: chair,coffee table.")] = None,
    spacing: Annotated[float | None, _for_bags("Metres between the images used (0.5).")] = None,
    robot: Annotated[
        str | None, _for_bags("challenge, rgbd or a profile. By default the bag's topics tell.")
    ] = None,
    memory: Annotated[Path | None, _for_bags("A robot's memory, to make or to add to.")] = None,
    image_topic: Annotated[str | None, _for_bags("Colour images, raw or compressed.")] = None,
    depth_topic: Annotated[str | None, _for_bags("An RGB-D camera's depth images.")] = None,
    scan_topic: Annotated[
        str | None, _for_bags("Lidar sweeps in the map frame, or 2D scans.")
    ] = None,
    odometry_topic: Annotated[str | None, _for_bags("The lidar's pose.")] = None,
    terrain_topic: Annotated[str | None, _for_bags("The terrain map, if there is one.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Open a recorded run in Rerun, make its page, or build the object map of a ROS 2 bag."""
    from xiao_hei_vln.ros.bags import is_bag

    topics = {
        "image_topic": image_topic,
        "depth_topic": depth_topic,
        "registered_scan_topic": scan_topic,
        "odometry_topic": odometry_topic,
        "terrain_topic": terrain_topic,
    }
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if (source / "session.json").is_file():
        flags = (question, labels or None, spacing, robot, memory, *topics.values())
        if any(flag is not None for flag in flags):
            raise InputError(
                f"{source} is a recorded run, and --question, --labels, --spacing, --robot, "
                "--memory and the topics are for a bag"
            )
        _replay_run(source, out, as_json)
    elif is_bag(source):
        from xiao_hei_vln.cli.replay_bag import replay_bag

        replay_bag(source, out, question, labels or [], spacing, robot, memory, topics, as_json)
    else:
        raise InputError(f"{source} {_what_it_is(source)}")


def _replay_run(source: Path, out: Path | None, as_json: bool) -> None:
    from xiao_hei_vln.evals.replay.page import write_page
    from xiao_hei_vln.evals.replay.recorded import RecordedRun
    from xiao_hei_vln.evals.replay.timeline import write_rrd
    from xiao_hei_vln.evals.replay.viewer import show

    run = RecordedRun.open(source)
    written: dict[str, str | None] = {"rrd": None, "page": None}
    if out is None:
        show(run)
    elif out.suffix.lower() not in (".rrd", ".html", ".htm") or out.is_dir():
        raise InputError(f"--out {out}: should be an .rrd file or an .html page")
    elif out.suffix.lower() == ".rrd":
        write_rrd(run, out)
        written["rrd"] = str(out)
    else:
        write_page(run, out)
        written["page"] = str(out)
    if as_json:
        typer.echo(json.dumps({"question": run.question, **written}))
    elif out:
        typer.echo(f"{'Page' if written['page'] else 'Recording'}: {out}")


def _what_it_is(path: Path) -> str:
    if path.suffix == ".bag":
        return "is a ROS 1 bag. Convert it: rosbags-convert --src FILE --dst FOLDER"
    if path.suffix == ".zstd":
        return "is a compressed part of a bag. Give the bag's folder"
    if path.suffix == ".rrd":
        return "is a Rerun recording already. Open it: rerun FILE"
    if inner := sorted(path.glob("*/session.json")):
        return f"is a folder of runs. Give one of them, such as {inner[-1].parent}"
    return "is neither a recorded run (with session.json) nor a ROS 2 bag (.mcap or .db3)"
