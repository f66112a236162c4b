"""Sensor messages in the challenge system's own layouts, padding included, and in a RealSense's."""

from __future__ import annotations

import array
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, Image, LaserScan, PointCloud2, PointField
from std_msgs.msg import Header

from xiao_hei_vln import messages

# The floats in a point, and which of them is the intensity.
_CLOUDS = {"registered_scan": (4, 3), "terrain": (8, 4), "terrain_ext": (8, 4)}


def header(stamp: messages.Stamp, frame_id: str, epoch: int = 0) -> Header:
    """`epoch` is the ROS time, in whole seconds, at which the stamp's own clock read 0."""
    return Header(stamp=Time(sec=epoch + stamp.sec, nanosec=stamp.nanosec), frame_id=frame_id)


def clouds_of(snapshot: messages.VLMInput) -> dict[str, messages.LidarScan | messages.TerrainMap]:
    """The clouds that have started, by sensor."""
    clouds = {
        "registered_scan": snapshot.registered_scan,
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
    floats, intensity = _CLOUDS[sensor]
    rows = np.zeros((len(cloud.points), floats), "<f4")
    rows[:, :3] = cloud.points[:, :3]
    rows[:, 3] = 1.0  # PCL's padding
    rows[:, intensity] = cloud.points[:, 3]
    columns = {"x": 0, "y": 1, "z": 2, "intensity": intensity}
    return PointCloud2(
        header=header(cloud.header.stamp, "map", epoch),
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
    copy_fields(pose.position, message.pose.pose.position)
    copy_fields(pose.orientation, message.pose.pose.orientation)
    copy_fields(pose.linear_velocity or messages.Vector3(), message.twist.twist.linear)
    copy_fields(pose.angular_velocity or messages.Vector3(), message.twist.twist.angular)
    return message


def color_message(frame: messages.ImageFrame, frame_id: str, epoch: int = 0) -> Image:
    return _image(frame.rgb(), "rgb8", header(frame.header.stamp, frame_id, epoch))


def depth_message(depth: messages.DepthFrame, frame_id: str, epoch: int = 0) -> Image:
    """Millimetres, with 0 where there is no reading or one too far for 16 bits."""
    millimetres = np.rint(np.nan_to_num(depth.metres) * 1000)
    pixels = np.where(millimetres < 2**16, millimetres, 0).astype("<u2")
    return _image(pixels, "16UC1", header(depth.header.stamp, frame_id, epoch))


def _image(pixels: np.ndarray, encoding: str, stamped: Header) -> Image:
    height, width = pixels.shape[:2]
    data = array.array("B", pixels.tobytes())
    step = len(data) // height
    return Image(
        header=stamped, width=width, height=height, encoding=encoding, step=step, data=data
    )


def info_message(image: Image, lens: messages.Intrinsics) -> CameraInfo:
    k = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    return CameraInfo(
        header=image.header,
        width=image.width,
        height=image.height,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=k.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([k, np.zeros(3)]).ravel(),
    )


def scan_message(
    scan: messages.LaserScan, frame_id: str, limits: tuple[float, float], epoch: int = 0
) -> LaserScan:
    return LaserScan(
        header=header(scan.header.stamp, frame_id, epoch),
        angle_min=scan.angle_min,
        angle_max=scan.angle_min + (len(scan.ranges) - 1) * scan.angle_increment,
        angle_increment=scan.angle_increment,
        range_min=limits[0],
        range_max=limits[1],
        ranges=array.array("f", scan.ranges.tolist()),
    )


def copy_fields(source: messages.Vector3 | messages.Quaternion, target: Any) -> None:
    for name, value in source:
        setattr(target, name, float(value))
