import json
import logging
import zipfile

import numpy as np
import pytest
import trimesh

from tests.sim.driving import drive, room, scene_of
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.scenes.generator.stock import STOCK
from xiao_hei_vln.sim.furnished import catalogue, made
from xiao_hei_vln.sim.furnished.fitting import furnish
from xiao_hei_vln.sim.furnished.library import DEBIAN_FOLDER, Library, open_library
from xiao_hei_vln.sim.sensing import scan_at
from xiao_hei_vln.sim.world import World

RED, BLUE = {"color_rgb": (195, 32, 32)}, {"color_rgb": (40, 80, 190)}
SCENE = scene_of(
    ("chair", (2, 0, 0.5), (0.6, 0.6, 1), RED),
    ("pillow", (0, 2, 0.8), (0.5, 0.15, 0.5), BLUE),
    ("picture", (-3.93, 0, 1.2), (0.03, 1, 0.8)),
    ("zither", (0, -3, 0.2), (1, 0.4, 0.4)),
    *room(),
)
# With y up, as the library has them: a cone, which fills little of its box.
CONE = trimesh.creation.cone(0.3, 1, transform=trimesh.geometry.align_vectors([0, 0, 1], [0, 1, 0]))
OBJ = trimesh.exchange.obj.export_obj(CONE)


def write_archive(path, **models):
    rows = [
        f"name#{i}=Chair\nmodel#{i}=/test/{name}/{name}.obj\nwidth#{i}=60\ndepth#{i}=60\nheight#{i}=99"
        for i, name in enumerate(models, 1)
    ]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("PluginFurnitureCatalog.properties", "\r\n".join(rows))
        for name, text in models.items():
            archive.writestr(f"test/{name}/{name}.obj", text)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("furniture")
    write_archive(folder / "test.sh3f", cone=OBJ)
    return folder


def furnished(folder, **options):
    return World(SCENE, world="furnished", furniture=folder, draft=True, **options)


def test_camera_lidar_and_collisions_meet_the_mesh_and_not_the_box(folder):
    world = furnished(folder)
    frame = world.snapshot(0).image
    (chair,) = world.detector.detect(frame, ["chair"])
    assert chair.mask.mean() == pytest.approx(0.55, abs=0.1)
    x1, y1, x2, y2 = chair.window
    red, green, blue = np.median(frame.rgb()[y1:y2, x1:x2][chair.mask], axis=0)
    assert red > 140 and max(green, blue) < 60

    points = scan_at(world, 0, 0, 0)[0].points
    on_it = points[(np.hypot(points[:, 0] - 2, points[:, 1]) < 0.45) & (points[:, 2] > 0.02)]
    radius = np.hypot(on_it[:, 0] - 2, on_it[:, 1])
    assert len(on_it) > 50 and radius == pytest.approx(0.3 * (1 - on_it[:, 2]), abs=0.01)
    assert world.stage.clearance(1.5, 0.5) == pytest.approx(0.5**0.5 - 0.3, abs=0.015)


def test_a_mask_on_the_seam_stays_in_one_piece(folder):
    world = furnished(folder)
    (picture,) = world.detector.detect(world.snapshot(0).image, ["picture"])
    assert picture.bbox_xyxy[::2] == pytest.approx((1920 - 39, 1920 + 39), abs=3)


def test_an_object_with_no_believable_mesh_is_reported(folder):
    assert furnished(folder).stand_ins == {103}
    assert World(SCENE).stand_ins == frozenset()


def test_a_restored_world_shows_the_same_pictures_and_refuses_the_other_world(folder):
    world, twin = (furnished(folder, faults="robot") for _ in range(2))
    world.step(12)
    drive(world, 3, 2, seconds=2)
    twin.restore(json.loads(json.dumps(world.state())))
    for each in (world, twin):
        each.step(1.5)
    assert twin.snapshot(0).image == world.snapshot(0).image
    assert twin.state() == world.state()
    with pytest.raises(InputError, match="another scene, furniture"):
        World(SCENE, faults="robot").restore(world.state())


def test_another_detectors_right_boxes_count_as_reported(folder):
    world, other = furnished(folder), furnished(folder)
    frame = world.snapshot(0).image
    chair, pillow = sorted(other.detector.detect(frame, ["chair", "pillow"]), key=lambda d: d.label)
    world.detector.witness(frame, [chair, type(pillow)("picture", 0.9, pillow.bbox_xyxy)])
    assert world.reported_ids == {100}


def test_the_seed_picks_the_model_and_a_set_of_chairs_shares_it(tmp_path):
    write_archive(tmp_path / "test.sh3f", a=OBJ, b=OBJ, c=OBJ)
    library = Library(tmp_path)
    chairs = scene_of(*[("chairs", (x, 0, 0.5), (0.6, 0.6, 1)) for x in (1, 2, 3)]).objects
    picks = [{piece.source for piece in furnish(chairs, library, seed)} for seed in [*range(9), 0]]
    assert {len(pick) for pick in picks} == {1} and picks[0] == picks[-1]
    assert len(set.union(*picks)) > 1


@pytest.mark.parametrize("name", ["Harp_2.obj", "harp.glb"])
def test_a_users_mesh_is_found_by_its_files_name(tmp_path, name):
    CONE.export(tmp_path / name)
    harp = scene_of(("harp", (1, 0, 0.5), (0.6, 0.6, 1))).objects
    (piece,) = furnish(harp, Library(tmp_path), 0)
    assert not piece.stand_in and len(piece.mesh) == len(CONE.faces)
    apex = piece.mesh.corners[piece.mesh.corners[..., 2] > 0.99]
    assert apex[:, :2] == pytest.approx(np.tile([1, 0], (len(apex), 1)), abs=1e-3)


def test_damaged_files_are_named_and_passed_over(tmp_path, caplog):
    write_archive(
        tmp_path / "some.sh3f", empty="v 1 2\nf 9 9 9\n", flat="v 0 0 0\nf 1 1 1\n", ok=OBJ
    )
    (tmp_path / "cut.sh3f").write_bytes((tmp_path / "some.sh3f").read_bytes()[:300])
    (tmp_path / "chair.glb").write_bytes(b"glTF\xff\xff")
    with caplog.at_level(logging.WARNING):
        library = Library(tmp_path)
        sources = {furnish(SCENE.objects[:1], library, seed)[0].source for seed in range(8)}
    assert sources == {"test/ok"}
    for name in ("cut.sh3f", "empty.obj", "flat.obj", "chair.glb"):
        assert caplog.text.count(name) == 1


def test_a_damaged_cache_is_made_again(folder, tmp_path):
    first = Library(folder)
    expected = first.mesh(first.models[0]).corners
    (cached,) = (tmp_path / "cache").rglob("*.npz")
    cached.write_bytes(cached.read_bytes()[:200])
    assert np.array_equal(Library(folder).mesh(first.models[0]).corners, expected)


def test_without_furniture_one_line_says_how_to_get_it(tmp_path):
    with pytest.raises(InputError, match=r"^[^\n]*apt-get install sweethome3d-furniture[^\n]*$"):
        World(SCENE, world="furnished", furniture=tmp_path / "absent")
    with pytest.raises(InputError, match="boxes or furnished"):
        World(SCENE, world="unity")


@pytest.mark.parametrize("size", [(0.5, 0.1, 0.4), (0, 0, 0), (0.2, 0.3, 3), (3, 2, 0.01)])
def test_every_made_and_built_thing_fills_its_box(folder, size):
    built = ["window", "curtain", "door", "cabinet", "sofa", "table", "carpet", "shelf"]
    labels = [*{make: noun for noun, make in made.MAKERS.items()}.values(), *built]
    things = scene_of(*[(label, (5 * i, 0, 2), size) for i, label in enumerate(labels)]).objects
    for thing, piece in zip(things, furnish(things, Library(folder), 0), strict=True):
        low, high = thing.box.bounds()
        corners = piece.mesh.corners.reshape(-1, 3)
        assert np.isfinite(piece.mesh.normals).all(), thing.label
        assert (corners > np.subtract(low, 0.2)).all() and (corners < np.add(high, 0.2)).all()
        if thing.label not in built:
            assert np.ptp(corners, axis=0) == pytest.approx(size, abs=0.01), thing.label


@pytest.mark.slow
def test_debians_library_furnishes_the_flat_and_the_generators_models_load(monkeypatch):
    if not any(DEBIAN_FOLDER.glob("*.sh3f")):
        pytest.skip("sweethome3d-furniture is not installed")
    monkeypatch.delenv("XDG_CACHE_HOME")
    library = open_library()
    assert World(open_scene("flat"), world="furnished").stand_ins == frozenset()
    for label, stranger in [("table", "tablet"), ("speaker", "sneakers"), ("glass", "glasses")]:
        assert stranger not in {model.name for model in catalogue.candidates(library, label)[1]}
    models = {model for label in STOCK for model in catalogue.candidates(library, label)[1]}
    assert len(models) > 100 and all(library.mesh(model) for model in models)


def test_a_thing_is_not_given_a_model_that_only_shares_a_word(tmp_path):
    for name in ("tv cabinet", "baby high chair", "bowl with salad"):
        CONE.export(tmp_path / f"{name}.obj")
    library = Library(tmp_path)
    assert [catalogue.candidates(library, label)[1] for label in ("tv", "chair")] == [(), ()]
    assert catalogue.candidates(library, "tv stand")[1][0].name == "tv cabinet"
