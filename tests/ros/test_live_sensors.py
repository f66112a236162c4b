"""The node against messages that the test publishes itself, and the simulator's own layouts."""

import array
import io
import socket
import sys
import time
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest

from xiao_hei_vln.messages import Header, ImageFrame, OdomPose, TerrainMap

pytestmark = pytest.mark.ros


def test_odd_late_and_stopping_sensors_cost_neither_the_node_nor_the_deadline(stage):
    from xiao_hei_vln.ros import sim_messages as build
    from xiao_hei_vln.ros.config import RosSettings
    from xiao_hei_vln.ros.topics import SENSOR_TYPES

    topics = RosSettings(image_topic="/pano")
    publishers = {
        sensor: stage.node.create_publisher(kind, topics.topic(sensor), 5)
        for sensor, kind in SENSOR_TYPES.items()
    }
    ground = np.mgrid[-3:3:0.1, -3:3:0.1, 0:1, 0:1].reshape(4, -1).T
    clouds = [np.empty((0, 4)), ground, ground]
    sending, beat = {"odometry", "image", "registered_scan"}, iter(range(10**6))

    def publish():
        number, now = next(beat), time.time()
        for sensor in set(sending):
            if sensor == "odometry":
                message = build.odometry_message(OdomPose.planar(0, 0, 0, seconds=now))
            elif sensor == "image":
                frame = ImageFrame.from_rgb(np.zeros((160, 480, 3), np.uint8), now)
                message = build.image_message(frame)
            else:
                cloud = TerrainMap(header=Header.at(now), points=clouds[number % 3])
                message = build.cloud_message("terrain", cloud)  # 32 bytes a point, for scans too
                if number % 6 == 1:
                    message.data = array.array("B", b"\xff" * len(message.data))  # NaN throughout
                elif number % 6 == 2 and sensor == "registered_scan":
                    message.data = message.data[:100]
            publishers[sensor].publish(message)

    stage.node.create_timer(0.13, publish)
    node = stage.agent("--ros-args", "-p", "image_topic:=/pano", "-p", "time_limit:=20")
    stage.wait_for_log(node, "Waiting for /terrain_map, /challenge_question")
    stage.ask_once("How many cups are on the table?")
    asked = time.monotonic()
    stage.wait_for_log(node, "Waiting for /terrain_map\n")
    assert stage.waypoints == []
    sending.add("terrain")
    stage.wait_for_log(node, "Every topic is arriving")
    stage.wait_for_log(node, "/registered_scan cannot be read")
    sending.clear()
    stage.wait_for_log(node, "Waiting for /state_estimation, /terrain_map, /registered_scan, /pano")
    stage.wait(lambda: stage.counts, "the answer", seconds=asked + 20 - time.monotonic())
    assert "Waiting for the detector" in node.log
    assert node.stop() == 0
    assert "Traceback" not in node.log


def test_a_sensor_is_asked_to_resend_only_while_it_offers_to(stage):
    from nav_msgs.msg import Odometry
    from rclpy.qos import ReliabilityPolicy, qos_profile_sensor_data
    from sensor_msgs.msg import Image, PointCloud2

    def subscribed(policy, topic="/camera/image"):
        found = stage.node.get_subscriptions_info_by_topic(topic)
        return [each.qos_profile.reliability for each in found] == [policy]

    odometry = stage.node.create_publisher(Odometry, "/state_estimation", 5)
    stage.node.create_timer(0.1, lambda: odometry.publish(Odometry()))
    camera = stage.node.create_publisher(Image, "/camera/image", 5)
    stage.node.create_timer(1.0, lambda: camera.publish(Image()))  # as if most were lost
    stage.node.create_publisher(PointCloud2, "/terrain_map", 5)
    node = stage.agent("--responder", "dummy")
    stage.wait(lambda: subscribed(ReliabilityPolicy.RELIABLE), "a reliable subscription")
    stage.node.create_publisher(Image, "/camera/image", qos_profile_sensor_data)
    stage.wait(lambda: subscribed(ReliabilityPolicy.BEST_EFFORT), "a best-effort subscription")
    stage.wait(lambda: subscribed(ReliabilityPolicy.RELIABLE, "/terrain_map"), "reliable terrain")
    assert "Traceback" not in node.log


def test_a_compressed_full_sphere_topic_is_read(stage):
    from sensor_msgs.msg import CompressedImage

    from xiao_hei_vln.ros.config import RosSettings
    from xiao_hei_vln.ros.convert import to_image
    from xiao_hei_vln.ros.topics import subscribe

    sphere, heard = np.zeros((60, 120, 3), np.uint8), []
    sphere[:10] = sphere[50:] = 255
    PIL.Image.fromarray(sphere).save(data := io.BytesIO(), "PNG")
    config = RosSettings(image_topic="/pano/compressed", sensor_qos="reliable")
    subscribe(stage.node, config, SimpleNamespace(sense=lambda _, message: heard.append(message)))
    camera = stage.node.create_publisher(CompressedImage, config.image_topic, 1)
    message = CompressedImage(format="png", data=array.array("B", data.getvalue()))
    stage.wait(lambda: camera.publish(message) or heard, "an image")
    assert np.array_equal(to_image(heard[0]).rgb(), sphere[10:50])


def test_the_simulator_publishes_the_real_layouts(stage):
    from xiao_hei_vln.ros.config import RosSettings
    from xiao_hei_vln.ros.topics import SENSOR_TYPES

    heard = {s: stage.listen(kind, RosSettings().topic(s), 1) for s, kind in SENSOR_TYPES.items()}
    stage.sim()
    stage.wait(lambda: all(heard.values()), "every sensor")
    first = {sensor: messages[0] for sensor, messages in heard.items()}

    image, odometry = first.pop("image"), first.pop("odometry")
    assert (image.width, image.height, image.encoding, image.step) == (1920, 640, "bgr8", 5760)
    assert (image.header.frame_id, len(image.data)) == ("camera", 3_686_400)
    assert (odometry.child_frame_id, odometry.pose.pose.position.z) == ("sensor", 0.75)
    layouts = {
        sensor: (cloud.header.frame_id, cloud.point_step, [field.offset for field in cloud.fields])
        for sensor, cloud in first.items()
    }
    assert layouts == {
        "registered_scan": ("map", 16, [0, 4, 8, 12]),
        "terrain": ("map", 32, [0, 4, 8, 16]),
        "terrain_ext": ("map", 32, [0, 4, 8, 16]),
    }


@pytest.mark.slow
def test_the_simulator_says_so_when_its_port_is_taken(stage):
    with socket.create_server(("127.0.0.1", stage.port)):
        sim = stage.sim()
        assert sim.child.wait(240) == 2
    assert f"error: cannot listen on 127.0.0.1:{stage.port}" in sim.log


def test_callbacks_that_are_busy_at_the_end_stop_without_an_error(stage, caplog):
    import rclpy

    from xiao_hei_vln.ros.session import spinning

    node, calls = rclpy.create_node("busy", context=stage.node.context), []
    node.create_timer(0.0001, lambda: calls.append(None))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # so that the end falls anywhere in the executor's loop
    try:
        for _ in range(40):
            calls.clear()
            with spinning(node):
                stage.wait(lambda: calls, "a callback")
    finally:
        sys.setswitchinterval(interval)
        node.destroy_node()
    assert caplog.messages == []
