import numpy as np

from tests.perception.room import Room, Thing
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.perception.mapping.geometry.depth import DepthImage
from xiao_hei_vln.perception.mapping.geometry.voxels import VoxelMemory
from xiao_hei_vln.perception.panorama import Camera

PERSON = Thing("person", Box((2, 0, 0.9), (0.3, 0.5, 1.8)))
ON_PERSON = np.array([1.7, -0.3, 0.2]), np.array([2.3, 0.3, 1.8])


def sweep(memory, room, x, y):
    memory.add(room.scan(x, y).points[:, :3], np.array([x, y, 0.75]), 0.0)


def test_sweeps_average_the_range_noise_away():
    memory, room = VoxelMemory(), Room(PERSON)
    for _ in range(10):
        sweep(memory, room, 0, 0)
    points, weights = memory.within(*ON_PERSON)
    assert abs(np.average(points[:, 0], weights=weights) - 1.85) < 0.002


def test_filler_points_and_the_robots_own_body_are_dropped():
    memory = VoxelMemory()
    memory.add(np.array([[0, 0, 0], [1.1, 1, 0.7], [3, 1, 1], [1e9, 0, 0]]), np.ones(3), 0.0)
    assert memory.within(np.full(3, -1e12), np.full(3, 5e8))[0].tolist() == [[3, 1, 1]]


def test_what_has_moved_away_is_forgotten_and_what_stays_is_not():
    memory, room = VoxelMemory(), Room(PERSON)
    sweep(memory, room, 0, 0)
    before = len(memory.within(*ON_PERSON)[0])
    for _ in range(24):
        sweep(memory, room, 0, 1)
    assert len(memory.within(*ON_PERSON)[0]) >= before
    for _ in range(24):
        sweep(memory, Room(), 0, 1)
    assert len(memory.within(*ON_PERSON)[0]) < 0.1 * before


def test_a_long_drive_keeps_what_is_near():
    memory, points = VoxelMemory(), Room(PERSON).scan(0, 0).points[:, :3]
    for x in range(600, -1, -10):
        memory.add(points + np.float32([x, 0, 0]), np.array([x, 0, 0.75]), 0.0)
    fresh = VoxelMemory()
    fresh.add(points, np.array([0, 0, 0.75]), 0.0)
    assert len(memory.within(*ON_PERSON)[0]) == len(fresh.within(*ON_PERSON)[0])


def test_remembered_points_behind_an_object_are_hidden():
    memory, room = VoxelMemory(), Room(PERSON)
    for place in [(2, 2), (2, -2), (0, 0)]:
        sweep(memory, room, *place)
    camera = Camera(np.array([0, 0, 0.85]), np.eye(3))
    depth = DepthImage.render(camera, memory.around(camera.origin))
    cells = depth.index[depth.window(935, 230, 985, 400)]
    assert np.count_nonzero(cells >= 0) > 100
    assert depth.range[cells[cells >= 0]].max() < 2.2
