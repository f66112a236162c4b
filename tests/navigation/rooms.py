"""Small worlds for the navigation tests, and a drive through them with no graph."""

import numpy as np

from xiao_hei_vln.exploration.sweeps import Looks
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.messages import OdomPose
from xiao_hei_vln.mission.field_of_view import FieldOfView
from xiao_hei_vln.navigation.floor_map import FloorMap
from xiao_hei_vln.navigation.follower import Follower
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.sensing import scan_at


def block(object_id, label, x, y, length, width, height=2.5, bottom=0.0, **more):
    box = Box((x, y, bottom + height / 2), (length, width, height))
    return SceneObject(object_id, label, box, **more)


def two_rooms(*furniture, door=1.0):
    """From x = -3 to 7, divided at x = 2 by a wall with a doorway at y = 2."""
    south, north = 5 - door / 2, 1 - door / 2
    walls = [
        (2, -3, 10, 0.1),
        (2, 3, 10, 0.1),
        (-3, 0, 0.1, 6),
        (7, 0, 0.1, 6),
        (2, -3 + south / 2, 0.1, south),
        (2, 3 - north / 2, 0.1, north),
    ]
    return Scene("rooms", (*(block(100 + i, "wall", *w) for i, w in enumerate(walls)), *furniture))


def survey(scene, places=((0, 0), (4.5, 0))):
    floor = FloorMap()
    for x, y in places:
        for yaw in (0, 2.1, 4.2):
            floor.update(OdomPose.planar(x, y, yaw), *scan_at(scene, x, y, yaw, 0.0))
    return floor


def all_round(places):
    return Looks(places, np.zeros(len(places)), FieldOfView())


def drive(world, leg, seconds=40):
    follower = Follower()
    follower.follow(leg)
    while follower.status == "driving" and world.time < seconds:
        snapshot = world.snapshot(0)
        world.command(*follower.steer(snapshot.pose, snapshot.terrain_local, world.time))
        world.step(0.5)
    world.step(1)
    return follower.status, np.array(world.trajectory)[:, 1:]
