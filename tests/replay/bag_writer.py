"""Writes snapshots as a ROS 2 bag, in the challenge system's topics and layouts."""

import io

import numpy as np
from PIL import Image
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

STORE = get_typestore(Stores.ROS2_JAZZY)
EPOCH = 1_700_000_000


def make(name, /, **fields):
    package, kind = name.split("/")
    return STORE.types[f"{package}/msg/{kind}"](**fields)


def header(source, frame_id, shift=0):
    stamp = source.header.stamp
    time = make("builtin_interfaces/Time", sec=EPOCH + shift + stamp.sec, nanosec=stamp.nanosec)
    return make("std_msgs/Header", stamp=time, frame_id=frame_id)


def image(frame, shift=0):
    return make(
        "sensor_msgs/Image",
        header=header(frame, "camera", shift),
        height=frame.height,
        width=frame.width,
        encoding="bgr8",
        is_bigendian=0,
        step=3 * frame.width,
        data=frame.rgb()[..., ::-1].ravel(),
    )


def compressed_image(frame):
    buffer = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(frame.rgb())).save(buffer, "JPEG", quality=90)
    data = np.frombuffer(buffer.getvalue(), np.uint8)
    stamped = header(frame, "camera")
    return make("sensor_msgs/CompressedImage", header=stamped, format="jpeg", data=data)


def cloud(source, frame_id="map"):
    rows = np.zeros((len(source.points), 8), "<f4")
    rows[:, [0, 1, 2, 4]] = source.points
    offsets = {"x": 0, "y": 4, "z": 8, "intensity": 16}
    return make(
        "sensor_msgs/PointCloud2",
        header=header(source, frame_id),
        height=1,
        width=len(rows),
        fields=[
            make("sensor_msgs/PointField", name=name, offset=offset, datatype=7, count=1)
            for name, offset in offsets.items()
        ],
        is_bigendian=False,
        point_step=32,
        row_step=rows.nbytes,
        data=rows.view(np.uint8).ravel(),
        is_dense=True,
    )


def odometry(pose):
    still, unknown = make("geometry_msgs/Vector3", x=0.0, y=0.0, z=0.0), np.zeros(36)
    place = make(
        "geometry_msgs/Pose",
        position=make("geometry_msgs/Point", **dict(pose.position)),
        orientation=make("geometry_msgs/Quaternion", **dict(pose.orientation)),
    )
    twist = make("geometry_msgs/Twist", linear=still, angular=still)
    return make(
        "nav_msgs/Odometry",
        header=header(pose, "map"),
        child_frame_id="sensor",
        pose=make("geometry_msgs/PoseWithCovariance", pose=place, covariance=unknown),
        twist=make("geometry_msgs/TwistWithCovariance", twist=twist, covariance=unknown),
    )


def rows_of(snapshots):
    """The time of arrival, the topic and the message."""
    for each in snapshots:
        for topic, build, value in (
            ("/state_estimation", odometry, each.pose),
            ("/camera/image", image, each.image),
            ("/registered_scan", cloud, each.registered_scan),
            ("/terrain_map", cloud, each.terrain_local),
        ):
            if value is not None:
                yield each.seconds, topic, build(value)


def write_bag(path, rows, storage="mcap", compression=None):
    """A message that is bytes is written as it stands, on a topic that has had a real one."""
    writer = Writer(path, version=9, storage_plugin=StoragePlugin[storage.upper()])
    if compression:
        writer.set_compression(*compression)
    connections = {}
    with writer:
        for seconds, topic, message in rows:
            if not isinstance(message, bytes):
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
                message = STORE.serialize_cdr(message, kind)
            writer.write(connections[topic], EPOCH * 10**9 + round(seconds * 1e9), message)
    return path
