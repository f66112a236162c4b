"""Sensor messages to the agent's types.

Messages are read by attribute only, so rclpy's and rosbags' both work and neither is imported.
"""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import Header, ImageFrame, LidarScan, Stamp, TerrainMap
from xiao_hei_vln.ros.images import to_panorama

# sensor_msgs/PointField's datatype numbers.
_FIELD_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}


def stamp_seconds(message: Any) -> float:
    """The header's stamp, on the publisher's own clock."""
    return message.header.stamp.sec + message.header.stamp.nanosec * 1e-9


def to_image(message: Any, vertical_fov: float = 0.0) -> ImageFrame:
    """A sensor_msgs/Image or CompressedImage as a panorama. Raises InputError if it is none."""
    return to_panorama(message, _header(message), vertical_fov)


def to_scan(message: Any) -> LidarScan:
    """A lidar sweep from a sensor_msgs/PointCloud2. A missing intensity reads as 0."""
    points = _read_points(message, required=("x", "y", "z"))
    # Rays with no return come as filler points at exactly the origin.
    returns = points[(points[:, :3] != 0).any(axis=1)]
    return LidarScan(header=_header(message), points=returns)


def to_terrain(message: Any, extent: Literal["local_5m", "ext_20m"] = "local_5m") -> TerrainMap:
    """A terrain map. Its intensity is required, or every obstacle would read as free ground."""
    points = _read_points(message, required=("x", "y", "z", "intensity"))
    return TerrainMap(header=_header(message), points=points, range=extent)


def _header(message: Any) -> Header:
    stamp = message.header.stamp
    return Header(
        stamp=Stamp(sec=stamp.sec, nanosec=stamp.nanosec), frame_id=message.header.frame_id
    )


def _read_points(message: Any, required: tuple[str, ...]) -> np.ndarray:
    """N x 4 float32, read at the declared offsets: padding holds anything, often 1.0."""
    width, height, point_step = int(message.width), int(message.height), int(message.point_step)
    if width * height == 0:
        return np.empty((0, 4), np.float32)
    fields = {field.name: field for field in message.fields}
    if missing := [name for name in required if name not in fields]:
        raise InputError(f"the cloud has no {missing[0]!r} field, only {sorted(fields)}")
    # Some drivers leave row_step at 0.
    row_step = max(int(message.row_step), width * point_step)
    data = memoryview(message.data).cast("B")
    if point_step == 0 or len(data) < (height - 1) * row_step + width * point_step:
        raise InputError(
            f"{len(data)} bytes do not hold {width} x {height} points of {point_step} bytes"
        )

    points = np.zeros((width * height, 4), np.float32)
    for column, name in enumerate(("x", "y", "z", "intensity")):
        if name not in fields:
            continue
        field = fields[name]
        if field.datatype not in _FIELD_TYPES:
            raise InputError(f"the field {name!r} has the unknown datatype {field.datatype}")
        dtype = np.dtype((">" if message.is_bigendian else "<") + _FIELD_TYPES[field.datatype])
        if field.offset + dtype.itemsize > point_step:
            raise InputError(f"the field {name!r} lies outside a point of {point_step} bytes")
        values = np.ndarray((height, width), dtype, data, field.offset, (row_step, point_step))
        with np.errstate(over="ignore", invalid="ignore"):
            points[:, column] = values.ravel()
    if "intensity" not in required:
        points[~np.isfinite(points[:, 3]), 3] = 0.0
    return points
