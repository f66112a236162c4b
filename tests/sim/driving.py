"""Small scenes, and simple drivers that know the truth."""

import numpy as np
import shapely
from scipy import ndimage

from xiao_hei_vln.geometry import Box
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.camera import View
from xiao_hei_vln.sim.stage import stage_of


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
    """Chase a point ahead on the path. Returns each path point's distance from the track.

    A point that is no legal goal is aimed at from beyond the converter's 5 m, which leaves the
    waypoint alone: that is how the real robot is taken through narrow places.
    """
    arc = np.r_[0, np.cumsum(np.hypot(*np.diff(path, axis=0).T))]
    at, advanced = 0, world.time
    while world.time - advanced < 10:
        here = np.array(world.pose[:2])
        window = path[at : np.searchsorted(arc, arc[at] + 1.2)]
        if ahead := int(np.hypot(*(window - here).T).argmin()):
            at, advanced = at + ahead, world.time
        if arc[-1] - arc[at] < 0.25:
            break
        target = path[min(np.searchsorted(arc, arc[at] + 0.8), len(path) - 1)]
        terrain = world.snapshot(0).terrain_local.points
        gaps, high = np.hypot(*(terrain[:, :2] - target).T), terrain[:, 3] >= 0.05
        legal = gaps[~high].min(initial=9) < 0.15 and gaps[high].min(initial=9) > 0.75
        distance = np.hypot(*(target - here))
        if distance < 0.4:  # The path doubles back here.
            at = min(at + 5, len(path) - 1)
        world.command(*(target if legal else here + (target - here) * 5.5 / distance))
        world.step(0.25)
    drive(world, *world.pose[:2])
    track = shapely.LineString(np.array(world.trajectory)[:, 1:])
    return shapely.distance(track, shapely.points(path))


def visible_from(scene, x, y):
    """The ids of the objects that show 100 pixels or more."""
    masks = View(stage_of(scene), (x, y, 0.0)).masks(list(range(len(scene.objects))), 100)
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
