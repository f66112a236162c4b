"""A room of solid boxes, with a camera and a lidar cast through it, for testing the object map."""

import math
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.messages import ImageFrame, LidarScan, OdomPose
from xiao_hei_vln.perception.mapping.object_map import ObjectMap
from xiao_hei_vln.perception.panorama import Camera

OFFSET = (0.0, 0.0, 0.1)
SHELL = [
    Box((0, 0, -0.05), (9, 9, 0.1)),
    Box((0, 0, 3.05), (9, 9, 0.1)),
    Box((4.05, 0, 1.5), (0.1, 9, 3)),
    Box((-4.05, 0, 1.5), (0.1, 9, 3)),
    Box((0, 4.05, 1.5), (9, 0.1, 3)),
    Box((0, -4.05, 1.5), (9, 0.1, 3)),
]


@dataclass(frozen=True)
class Thing:
    label: str
    box: Box
    rgb: tuple[int, int, int] = (180, 30, 30)


class Room:
    """8 x 8 x 3 m about the origin. `floor_z` lifts the whole world in the map frame."""

    def __init__(self, *things, floor_z=0.0):
        self.things, self.floor_z = things, floor_z
        self.map = ObjectMap(OFFSET)
        self.map.floor_z = floor_z
        self._noise = np.random.default_rng(0)
        self._tick = 0

    def pose(self, x, y, yaw=0.0, seconds=0.0):
        return OdomPose.planar(x, y, yaw, z=0.75 + self.floor_z, seconds=seconds)

    def scan(self, x, y, yaw=0.0, top=40):
        azimuth, elevation = np.meshgrid(
            np.linspace(0, math.tau, 259, endpoint=False) + yaw,
            np.radians(np.linspace(-30, top, 41)),
        )
        level = np.cos(elevation)
        rays = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], -1)
        origin, rays = np.array([x, y, 0.7]), rays.reshape(-1, 3)
        ranges, _ = self._cast(origin, rays)
        ranges += self._noise.normal(0, 0.01, len(ranges))
        points = origin + rays * ranges[:, None] + (0, 0, self.floor_z)
        return LidarScan(points=np.pad(points, ((0, 0), (0, 1))))

    def see(self, x, y, yaw=0.0):
        """The panorama, and an exact detection of each thing in view."""
        camera = Camera.at(OdomPose.planar(x, y, yaw), OFFSET)
        rgb, detections = np.full((640, 1920, 3), 200, np.uint8), []
        for number, thing in enumerate(self.things):
            x1, y1, x2, y2 = Detection("", 1, camera.project_box(thing.box)).window
            v, u = np.mgrid[y1:y2, x1:x2]
            rays = camera.rays(u + 0.5, v + 0.5).reshape(-1, 3)
            mask = (self._cast(camera.origin, rays, shell=False)[1] == number).reshape(u.shape)
            rgb[v[mask], u[mask] % 1920] = thing.rgb
            if mask.sum() > 50:
                rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
                bbox = x1 + columns[0], y1 + rows[0], x1 + columns[-1] + 1, y1 + rows[-1] + 1
                mask = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
                detections.append(Detection(thing.label, 0.6, tuple(map(float, bbox)), mask))
        return ImageFrame.from_rgb(rgb), detections

    def look(self, x, y, yaw=0.0, *, labels=None, edit=None, top=40):
        """One tick from that place. `edit` may spoil the list of detections first."""
        labels = labels or [thing.label for thing in self.things]
        frame, detections = self.see(x, y, yaw)
        detections = [item for item in detections if item.label in labels]
        self._tick += 1
        self.map.add_scan(self.scan(x, y, yaw, top), self.pose(x, y, yaw))
        detections = edit(detections) if edit else detections
        self.map.observe(frame, self.pose(x, y, yaw), detections, labels, self._tick)

    def confirmed(self, label=None):
        found = [item for item in self.map.objects() if item.confidence >= 0.5]
        return [item for item in found if label in (None, item.label)]

    def _cast(self, origin, rays, shell=True):
        boxes = [thing.box for thing in self.things] + (SHELL if shell else [])
        ranges = np.full((len(boxes), len(rays)), np.inf)
        for number, box in enumerate(boxes):
            axes = np.eye(3)
            axes[:2, :2] = box.axes
            start, along = axes @ (origin - box.center), axes @ rays.T + 1e-12
            half = np.array(box.size) / 2
            a, b = (-half - start)[:, None] / along, (half - start)[:, None] / along
            near, far = np.minimum(a, b).max(0), np.maximum(a, b).min(0)
            ranges[number] = np.where((near < far) & (near > 0), near, np.inf)
        nearest = ranges.min(0)
        return nearest, np.where(np.isfinite(nearest), ranges.argmin(0), -1)
