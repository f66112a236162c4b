"""Small scenes, and simple drivers that know the truth."""

import numpy as np
import shapely
from scipy import ndimage

from xiao_hei_vln.geometry import Box
from xiao_hei_vln.navigation.follower import Follower, Leg
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.sensors.camera import PlainView
from xiao_hei_vln.sim.solids.stage import stage_of


def scene_of(*rows):
    """Each row is a label, a centre, a size and, if wanted, more SceneObject fields."""
    things = (
        SceneObject(100 + i, label, Box(center, size), **dict(*more))
        for i, (label, center, size, *more) in enumerate(rows)
    )
    return Scene("test", tuple(things))


def wall(x0, y0, x1, y1):
    size = (max(abs(x1 - x0), 0.1), max(abs(y1 - y0), 0.1), 3)
    return "wall", ((x0 + x1) / 2, (y0 + y1) / 2, 1.5), size


def room(x0=-4, y0=-4, x1=6, y1=4):
    return wall(x0, y0, x1, y0), wall(x0, y1, x1, y1), wall(x0, y0, x0, y1), wall(x1, y0, x1, y1)


def drive(world, x, y, seconds=30):
    world.command(x, y)
    for _ in range(2 * seconds):
        world.step(0.5)
        if world.at_rest:
            break
    return world.pose


def follow(world, path):
    """Drive a path with the agent's follower. Returns each path point's distance from the track."""
    follower = Follower()
    follower.follow(Leg(1, path, slack=0.6))
    while follower.status == "driving":
        snapshot = world.snapshot(0)
        world.command(*follower.steer(snapshot.pose, snapshot.terrain_local, world.time))
        world.step(0.5)
    world.step(1)
    track = shapely.LineString(np.array(world.trajectory)[:, 1:])
    return shapely.distance(track, shapely.points(path))


def visible_from(scene, x, y):
    """The ids of the objects that show 100 pixels or more."""
    masks = PlainView(stage_of(scene), (x, y, 0.0)).masks(list(range(len(scene.objects))), 100)
    return {scene.objects[owner].object_id for owner in masks}


def reachable_places(scene, spacing):
    """Places on a grid that the robot can get to with 0.3 m to spare on each side."""
    stage = stage_of(scene)
    cells = np.mgrid[-16:16:0.1, -16:16:0.1].reshape(2, -1).T
    tree = shapely.STRtree(shapely.points(cells))
    free = np.ones(len(cells), bool)
    free[tree.query(shapely.polygons(stage.corners[stage.obstacles]), "dwithin", 0.3)[1]] = False
    regions = ndimage.label(free.reshape(320, 320), np.ones((3, 3)))[0]
    places = cells[(regions == regions[160, 160]).ravel()]
    return places[np.unique(np.floor(places / spacing), axis=0, return_index=True)[1]]
