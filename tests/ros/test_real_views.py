"""Real pixels over real rclpy: the node answers as `xiao-hei replay` does from the same views."""

import json
import math
import time

import pytest
from pydantic import TypeAdapter

from tests.replay.bag_writer import rows_of, write_bag
from tests.replay.real_views import PATIENCE, agree, posed_scene, sidecar
from xiao_hei_vln.evals.replay.recorded import RecordedRun
from xiao_hei_vln.messages import Header, VLMOutput

pytestmark = [pytest.mark.ros, pytest.mark.slow]

_TICKS_OF_LIDAR, _MOST_TICKS_AT_A_VIEW = 5, 11


@pytest.fixture(scope="module")
def url(root, tmp_path_factory):
    """rclpy and torch are in different environments, so the sidecar runs in the other one."""
    pytest.importorskip("rclpy", reason="needs rclpy; run `make test-ros`")
    with sidecar(str(root / ".venv/bin/python"), tmp_path_factory.mktemp("sidecar")) as url:
        yield url


class Slides:
    """A robot that ignores its waypoints, and is at each view until the node has taken it in."""

    def __init__(self, stage):
        from xiao_hei_vln.ros import sim_messages
        from xiao_hei_vln.ros.config import RosSettings
        from xiao_hei_vln.ros.topics import SENSOR_TYPES

        self._stage, self._build = stage, sim_messages
        self._publishers = {
            sensor: stage.node.create_publisher(kind, RosSettings().topic(sensor), 5)
            for sensor, kind in SENSOR_TYPES.items()
        }

    @property
    def run(self):
        return RecordedRun(self._stage.folder / "runs" / "latest", "")

    @property
    def answered(self):
        return self._stage.counts or self._stage.markers

    def has_looked(self, view):
        return any(_is_at(look, view) for look in self.run.looks())

    def show(self, view, until):
        def publish_and_check():
            self._publish(view)
            time.sleep(0.25)
            return self.answered or until()

        self._stage.wait(publish_and_check, "the node to take a view in", PATIENCE)

    def visit(self, view):
        def ticks():
            return sum(_is_at(tick, view) for tick in self.run.ticks())

        # A real robot's lidar sweeps a place on the way to it. Best effort drops some sweeps.
        self.show(_unphotographed(view), lambda: ticks() >= _TICKS_OF_LIDAR)
        self.show(view, lambda: self.has_looked(view) or ticks() >= _MOST_TICKS_AT_A_VIEW)
        # Or, with one odometry message lost, the last picture is placed midway through the jump.
        stayed = ticks()
        self.show(_unphotographed(view), lambda: ticks() >= stayed + 3)

    def _publish(self, view):
        build, now = self._build, {"header": Header.at(time.time())}
        messages = {"odometry": build.odometry_message(view.pose.model_copy(update=now))}
        for sensor, cloud in build.clouds_of(view).items():
            messages[sensor] = build.cloud_message(sensor, cloud.model_copy(update=now))
        if view.image:
            messages["image"] = build.image_message(view.image.model_copy(update=now))
        for sensor, message in messages.items():
            self._publishers[sensor].publish(message)


def _unphotographed(view):
    return view.model_copy(update={"image": None})


def _is_at(row, view):
    return row.pose is not None and math.dist(row.pose[:2], view.pose.xy) < 0.01


@pytest.mark.parametrize("question", ["How many potted plants are there?", "Find the tv."])
def test_the_node_answers_as_a_bag_of_the_views_does(data, url, stage, cli, monkeypatch, question):
    views, slides = list(posed_scene(data).snapshots()), Slides(stage)
    monkeypatch.setenv("XIAO_HEI_PERCEPTION_BASE_URL", url)
    monkeypatch.setenv("XIAO_HEI_PERCEPTION_TIMEOUT", str(PATIENCE))
    # A directed search answers as soon as it is sure. A sweep sees more of the views first.
    stage.xiao_hei("node", XIAO_HEI_STRATEGY="sweep", XIAO_HEI_VLM_LOG_DIR="runs")
    stage.ask_once(question)
    for view in views:
        slides.visit(view)
    slides.show(views[-1], until=lambda: False)
    stage.wait(slides.run.answer, "the answer in the run's folder")
    from_node = slides.run.answer().answer
    if from_node.kind == "numerical":
        assert stage.counts[0].data == from_node.value
    else:
        assert stage.markers[0].pose.position.x == pytest.approx(from_node.center.x)

    # The node chooses where to look, and it may be done before the views are.
    seen = [view for view in views if slides.has_looked(view)]
    assert len(list(slides.run.looks())) == len(seen) >= 6
    visited = views[: seen[-1].tick_id + 1]
    sensed = [view if slides.has_looked(view) else _unphotographed(view) for view in visited]
    bag = write_bag(stage.folder / "bag", rows_of(sensed))
    status, out, err = cli("replay", bag, "--question", question, "--spacing", 0, "--json")
    assert status == 0, err
    from_bag = TypeAdapter(VLMOutput).validate_python(json.loads(out)["answer"])
    print(f"{len(seen)} views\nnode: {from_node!r}\nbag: {from_bag!r}")
    assert agree(from_node, from_bag, least_iou=0.5)
