"""Sensor messages in the challenge system's own layouts, padding included."""

from __future__ import annotations

import array
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from xiao_hei_vln import messages

# The frame, the floats in a point, and which of them is the intensity.
_CLOUDS = {
    "registered_scan": ("map", 4, 3),
    "sensor_scan": ("sensor_at_scan", 4, None),
    "terrain": ("map", 8, 4),
    "terrain_ext": ("map", 8, 4),
}


def header(stamp: messages.Stamp, frame_id: str, epoch: int = 0) -> Header:
    """`epoch` is the ROS time, in whole seconds, at which the stamp's own clock read 0."""
    return Header(stamp=Time(sec=epoch + stamp.sec, nanosec=stamp.nanosec), frame_id=frame_id)


def clouds_of(snapshot: messages.VLMInput) -> dict[str, messages.LidarScan | messages.TerrainMap]:
    """The clouds that have started, by sensor."""
    clouds = {
        "registered_scan": snapshot.registered_scan,
        "sensor_scan": snapshot.sensor_scan,
        "terrain": snapshot.terrain_local,
        "terrain_ext": snapshot.terrain_ext,
    }
    return {sensor: cloud for sensor, cloud in clouds.items() if cloud is not None}


def image_message(frame: messages.ImageFrame, epoch: int = 0) -> Image:
    return Image(
        header=header(frame.header.stamp, "camera", epoch),
        width=frame.width,
        height=frame.height,
        encoding=frame.encoding,
        step=frame.step,
        data=array.array("B", frame.data),
    )


def cloud_message(
    sensor: str, cloud: messages.LidarScan | messages.TerrainMap, epoch: int = 0
) -> PointCloud2:
    frame_id, floats, intensity = _CLOUDS[sensor]
    rows = np.zeros((len(cloud.points), floats), "<f4")
    rows[:, :3] = cloud.points[:, :3]
    rows[:, 3] = 1.0  # PCL's padding
    columns = {"x": 0, "y": 1, "z": 2}
    if intensity is not None:
        rows[:, intensity], columns["intensity"] = cloud.points[:, 3], intensity
    return PointCloud2(
        header=header(cloud.header.stamp, frame_id, epoch),
        height=1,
        width=len(rows),
        fields=[
            PointField(name=name, offset=4 * column, datatype=PointField.FLOAT32, count=1)
            for name, column in columns.items()
        ],
        point_step=4 * floats,
        row_step=rows.nbytes,
        data=array.array("B", rows.tobytes()),
        is_dense=True,
    )


def odometry_message(pose: messages.OdomPose, epoch: int = 0) -> Odometry:
    message = Odometry(header=header(pose.header.stamp, "map", epoch), child_frame_id="sensor")
    _copy(pose.position, message.pose.pose.position)
    _copy(pose.orientation, message.pose.pose.orientation)
    _copy(pose.linear_velocity or messages.Vector3(), message.twist.twist.linear)
    _copy(pose.angular_velocity or messages.Vector3(), message.twist.twist.angular)
    return message


def _copy(source: messages.Vector3 | messages.Quaternion, target: Any) -> None:
    for name, value in source:
        setattr(target, name, float(value))
