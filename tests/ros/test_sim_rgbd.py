"""`xiao-hei sim --robot rgbd`, as a plain rclpy client finds it."""

import math
import signal
import sys
import time

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

pytest.importorskip("rclpy", reason="needs rclpy; run `make test-ros`")
pytestmark = pytest.mark.ros

from builtin_interfaces.msg import Duration  # noqa: E402
from geometry_msgs.msg import PoseStamped  # noqa: E402
from nav2_msgs.action import FollowPath, Spin  # noqa: E402
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data  # noqa: E402
from rosgraph_msgs.msg import Clock  # noqa: E402
from sensor_msgs.msg import CameraInfo, Image, LaserScan  # noqa: E402
from std_msgs.msg import String  # noqa: E402
from tf2_msgs.msg import TFMessage  # noqa: E402

from tests.ros.sim_probe import Probe  # noqa: E402
from xiao_hei_vln.robot.profile import RobotProfile  # noqa: E402
from xiao_hei_vln.ros.sim_names import SimNames  # noqa: E402
from xiao_hei_vln.ros.sim_tf import TransformTree  # noqa: E402
from xiao_hei_vln.scenes.catalog import open_scene  # noqa: E402
from xiao_hei_vln.sim.rgbd.world import RgbdWorld  # noqa: E402
from xiao_hei_vln.sim.solids.stage import stage_of  # noqa: E402

SUCCEEDED, CANCELED, ABORTED = 4, 5, 6
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
DYING_CLIENT = """
import rclpy, rclpy.action, nav2_msgs.action as actions
rclpy.init()
node = rclpy.create_node("doomed")
client = rclpy.action.ActionClient(node, actions.Spin, "/spin")
client.wait_for_server()
client.send_goal_async(actions.Spin.Goal(target_yaw=3.0))
rclpy.spin(node)
"""


class Client:
    def __init__(self, stage, action, name):
        self._stage, self.feedback = stage, []
        from xiao_hei_vln.ros.rgbd.actions import LockedClient

        self._client = LockedClient(stage.node, action, name)
        stage.wait(self._client.server_is_ready, name)

    def _done(self, future):
        self._stage.wait(future.done, "the action server")
        return future.result()

    def send(self, goal):
        # A server that has yet to discover the client loses its reply, so the goal is sent again.
        for _ in range(5):
            with self._client.sending:
                sent = self._client.send_goal_async(goal, self.feedback.append)
            again = time.monotonic() + 10
            while not sent.done() and time.monotonic() < again:
                time.sleep(0.05)
            if sent.done():
                break
        return self._done(sent)

    def outcome(self, handle):
        with self._client.sending:
            asked = handle.get_result_async()
        reply = self._done(asked)
        return reply.status, reply.result.error_code


def path(*xs, frame="map", **fields):
    goal = FollowPath.Goal(**fields)
    goal.path.header.frame_id = frame
    for x in xs:
        goal.path.poses.append(PoseStamped())
        goal.path.poses[-1].pose.position.x = float(x)
    return goal


def seconds(stamp):
    return stamp.sec + stamp.nanosec * 1e-9


def to_map(messages, frame, points):
    """Through the latest of each transform."""
    links = {link.child_frame_id: link for message in messages for link in message.transforms}
    while frame in links:
        q, t = links[frame].transform.rotation, links[frame].transform.translation
        points = Rotation.from_quat([q.x, q.y, q.z, q.w]).apply(points) + np.array([t.x, t.y, t.z])
        frame = links[frame].header.frame_id
    return frame, points


def test_its_sensors_meet_the_scene_through_tf_under_the_profiles_names(stage):
    profile = stage.folder / "robot.yaml"
    profile.write_text(
        "ros: {namespace: r1, color_topic: oak/rgb/image, map_frame: world, use_sim_time: true}"
    )
    probe, clock = Probe(stage), stage.listen(Clock, "/clock")
    colors = stage.listen(Image, "/r1/oak/rgb/image")
    depths = stage.listen(Image, "/r1/camera/camera/depth/image_rect_raw")
    infos = stage.listen(CameraInfo, "/r1/camera/camera/depth/camera_info")
    scans = stage.listen(LaserScan, "/r1/scan", qos_profile_sensor_data)
    questions = stage.listen(String, "/challenge_question")
    tf = stage.listen(TFMessage, "/r1/tf", 100)
    sim = stage.xiao_hei(
        "sim", "--port", stage.port, "--question", "Hm?", XIAO_HEI_ROBOT=str(profile)
    )
    spin = Client(stage, Spin, "/r1/spin")
    assert spin.outcome(spin.send(Spin.Goal(target_yaw=-1.0))) == (SUCCEEDED, 0)
    probe.wait_for_rest()
    rested = probe.now["stamp"] + 0.2
    fixed = stage.listen(TFMessage, "/r1/tf_static", LATCHED)
    for heard in (colors, depths, scans):
        stage.wait(lambda h=heard: h and seconds(h[-1].header.stamp) > rested, "each sensor")
    stage.wait(lambda: fixed and infos and questions and clock, "the other topics")
    assert probe.now["yaw"] == pytest.approx(-1, abs=0.03) and clock[-1].clock.sec < 1000
    assert (colors[-1].encoding, colors[-1].width, depths[-1].encoding) == ("rgb8", 640, "16UC1")

    depth, k, scan = depths[-1], infos[-1].k, scans[-1]
    z = np.frombuffer(depth.data, "<u2").reshape(depth.height, -1) / 1000
    v, u = np.nonzero(z)
    optical = np.column_stack([(u - k[2]) / k[0], (v - k[5]) / k[4], u * 0 + 1]) * z[v, u, None]
    ranges = np.array(scan.ranges)
    angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
    flat = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])[np.isfinite(ranges)]
    flat *= ranges[np.isfinite(ranges), None]
    for message, points in ((depth, optical), (scan, flat)):
        root, placed = to_map(fixed + tf, message.header.frame_id, np.vstack([[0, 0, 0], points]))
        rays = placed[1:] - placed[0]
        lengths = np.linalg.norm(rays, axis=1)
        true = stage_of(open_scene("flat")).cast(tuple(placed[0]), rays / lengths[:, None])[1]
        assert root == "world" and np.quantile(abs(true - lengths), 0.95) < 0.005
    assert to_map(fixed, colors[-1].header.frame_id, np.zeros(3))[1] == pytest.approx([0, 0, 1])
    stamps = {m.transforms[0].child_frame_id: seconds(m.transforms[0].header.stamp) for m in tf}
    assert stamps["odom"] > stamps["base_link"] + 0.5

    probe.inject("tf off")
    stage.wait(lambda: probe.now["off"] == ["tf"], "TF to stop")
    probe.let_pass(0.5)
    heard = len(tf)
    probe.let_pass(0.5)
    assert len(tf) == heard
    probe.inject("tf on")
    stage.wait(lambda: len(tf) > heard, "TF to come back")
    assert sim.stop() == 0 and "Traceback" not in sim.log


def test_odom_drifts_smoothly_and_its_corrections_keep_the_robot_in_place():
    world = RgbdWorld(open_scene("flat"), RobotProfile(), faults="field")
    world.step(12)
    tree = TransformTree(world, SimNames(world.profile.ros), 0)
    world.follow_path([(0, 0), (1.5, 0)], 2)
    errors, corrections = [], set()
    for _ in range(160):
        world.step(0.05)
        tree.follow()
        at = to_map([TFMessage(transforms=tree.moving())], "base_link", np.zeros(3))[1]
        errors.append(math.dist(at[:2], world.pose[:2]))
        corrections.add(tree.correction)
    assert 0.005 < max(errors) < 0.02 and errors[-1] < 1e-6 and 3 <= len(corrections) <= 9


def test_its_action_servers_behave_as_nav2s(stage):
    probe, sim = Probe(stage), stage.sim(None, "--robot", "rgbd")
    follow, spin = Client(stage, FollowPath, "/follow_path"), Client(stage, Spin, "/spin")
    assert probe.now["stamp"] == pytest.approx(time.time(), abs=5)
    first = follow.send(path(0, -0.5, 0, 1.5))
    second = follow.send(path(0, 0.8))
    assert follow.outcome(first) == (ABORTED, 0)
    assert follow.outcome(second) == (SUCCEEDED, 0) and follow.feedback
    probe.let_pass(0.5)
    assert probe.now["x"] == pytest.approx(0.8, abs=0.25)

    for goal, code in (
        (path(), 103),
        (path(0, math.nan), 103),
        (path(0, 1, frame="nowhere"), 102),
        (path(0, 1, controller_id="Other"), 101),
    ):
        assert follow.outcome(follow.send(goal)) == (ABORTED, code)
    hurried = Spin.Goal(target_yaw=50.0, time_allowance=Duration(nanosec=200_000_000))
    assert spin.outcome(spin.send(hurried)) == (ABORTED, 701)

    endless = spin.send(Spin.Goal(target_yaw=500.0))
    endless.cancel_goal_async()
    assert spin.outcome(endless) == (CANCELED, 0)
    endless = spin.send(Spin.Goal(target_yaw=500.0))
    probe.inject("abort")
    assert spin.outcome(endless) == (ABORTED, 700)
    probe.wait_for_rest()

    probe.inject("nav2 off")
    stage.wait(lambda: probe.now["off"] == ["nav2"], "Nav2 to stop")
    assert not follow.send(path(0, 1)).accepted
    probe.inject("nav2 on")
    stage.wait(lambda: not probe.now["off"], "Nav2 to start")

    before = probe.now["yaw"]
    doomed = stage.run([sys.executable, "-c", DYING_CLIENT], {})
    stage.wait(lambda: probe.now["goal_status"] == "active", "the client's goal")
    doomed.stop(signal.SIGKILL)
    probe.wait_for_rest()
    assert (probe.now["yaw"] - before) % math.tau == pytest.approx(3, abs=0.05)
    assert (probe.now["collisions"], probe.now["conflicts"]) == (0, 0)
    spin.send(Spin.Goal(target_yaw=500.0))
    assert sim.stop() == 0 and "Traceback" not in sim.log
