"""An RGB-D robot's messages, built with rosbags' types so that they can be written to a bag."""

import io
import struct

import numpy as np
from PIL import Image
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

STORE = get_typestore(Stores.ROS2_HUMBLE)
OPTICAL = (-90, 0, -90)  # roll, pitch and yaw of an optical frame in its camera's body
EYE = "camera_optical_frame"


def make(kind, **fields):
    return STORE.types[kind.replace("/", "/msg/")](**fields)


def header(seconds, frame):
    sec, nanosec = divmod(round(seconds * 1e9), 10**9)
    stamp = make("builtin_interfaces/Time", sec=sec, nanosec=nanosec)
    return make("std_msgs/Header", stamp=stamp, frame_id=frame)


def tf(parent, child, seconds=0.0, xyz=(0, 0, 0), rpy=(0, 0, 0)):
    turn = Rotation.from_euler("xyz", rpy, degrees=True).as_quat()
    transform = make(
        "geometry_msgs/Transform",
        translation=make("geometry_msgs/Vector3", **dict(zip("xyz", xyz, strict=True))),
        rotation=make("geometry_msgs/Quaternion", **dict(zip("xyzw", turn, strict=True))),
    )
    stamped = make(
        "geometry_msgs/TransformStamped",
        header=header(seconds, parent),
        child_frame_id=child,
        transform=transform,
    )
    return make("tf2_msgs/TFMessage", transforms=[stamped])


def image(pixels, encoding, seconds=1.0, frame=EYE, padding=0):
    rows = np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=7)
    return make(
        "sensor_msgs/Image",
        header=header(seconds, frame),
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=int(pixels.dtype.byteorder == ">"),
        step=rows.shape[1],
        data=rows.ravel(),
    )


def color(seconds=1.0, frame=EYE):
    return image(np.full((48, 64, 3), (10, 20, 30), np.uint8), "bgr8", seconds, frame)


def depth(seconds=1.0, frame=EYE):
    return image(np.full((48, 64), 2000, np.uint16), "16UC1", seconds, frame)


def compressed(pixels, text, seconds=1.0, frame=EYE, prefix=b"", codec="PNG"):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, codec, compress_level=1)
    data = np.frombuffer(prefix + file.getvalue(), np.uint8)
    return make(
        "sensor_msgs/CompressedImage", header=header(seconds, frame), format=text, data=data
    )


def compressed_depth(pixels, text="16UC1; compressedDepth png", **where):
    """As compressed_depth_image_transport writes it, with its default range and quantisation."""
    a = b = 0.0
    if pixels.dtype == np.float32:
        a = 100.0 * 101.0
        b = 1 - a / 10.0
        with np.errstate(invalid="ignore", divide="ignore"):
            pixels = np.where((pixels > 0) & (pixels < 10), a / pixels + b, 0).astype(np.uint16)
    return compressed(pixels, text, prefix=struct.pack("<iff", 0, a, b), **where)


def info(size=(64, 48), f=50.0, d=(), model="plumb_bob", p=None, roi=(0,) * 4, bins=0, frame=EYE):
    cx, cy = (size[0] - 1) / 2, (size[1] - 1) / 2
    region = dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True))
    return make(
        "sensor_msgs/CameraInfo",
        header=header(1.0, frame),
        width=size[0],
        height=size[1],
        distortion_model=model,
        d=np.array(d, float),
        k=np.array([f, 0, cx, 0, f, cy, 0, 0, 1.0]),
        r=np.eye(3).ravel(),
        p=np.array([p or f, 0, cx, 0, 0, p or f, cy, 0, 0, 0, 1.0, 0]),
        binning_x=bins,
        binning_y=bins,
        roi=make("sensor_msgs/RegionOfInterest", **region, do_rectify=False),
    )


def scan(ranges, seconds=1.0, frame="laser"):
    return make(
        "sensor_msgs/LaserScan",
        header=header(seconds, frame),
        angle_min=-1.0,
        angle_max=1.0,
        angle_increment=2 / len(ranges),
        time_increment=0.0,
        scan_time=0.1,
        range_min=0.1,
        range_max=12.0,
        ranges=np.array(ranges, np.float32),
        intensities=np.empty(0, np.float32),
    )


def write_bag(path, rows):
    """Each row is the time of recording in seconds, a topic and a message."""
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        connections = {}
        for seconds, topic, message in sorted(rows, key=lambda row: row[0]):
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
            writer.write(
                connections[topic], round(seconds * 1e9), STORE.serialize_cdr(message, kind)
            )
    return path
