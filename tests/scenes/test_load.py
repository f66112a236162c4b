from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xiao_hei_vln.colors import COLOR_NAMES, color_name
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.scenes.load import load_scene, parse_object_list
from xiao_hei_vln.scenes.palette import PAINT
from xiao_hei_vln.scenes.scene import Scene

LINE = '7 1.5 -2.25 0.2 1.1 0.6 0.4 -0.5 "coffee table" "gray"'
COLORS = ",".join(
    f"object_color_{part}{rank}"
    for rank in (1, 2, 3)
    for part in ("r", "g", "b", "scheme", "scheme_percentage")
)
CSV = (
    "object_id,raw_label,nyu_label,object_bbox_cx,object_bbox_cy,object_bbox_cz,"
    f"object_bbox_xlength,object_bbox_ylength,object_bbox_zlength,object_bbox_heading,{COLORS}\n"
    "3,tv,television,1.5,2,0.9,1.2,0.1,0.7,0.25,"
    "165,42,42,maroon,0.4,47,79,79,gray,0.3,105,105,105,gray,0.2\n"
    "4,sofa,sofa,0,-2,0.4,2,0.9,0.8,0,_,_,_,_,_\n"
)


def load(tmp_path, text, name="object_list.txt", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return [asdict(item) for item in load_scene(tmp_path / name).objects]


def test_a_line_gives_a_box_a_label_and_a_colour():
    (table,) = parse_object_list([LINE], "list")
    assert (table.object_id, table.label) == (7, "coffee table")
    assert table.box == Box((1.5, -2.25, 0.2), (1.1, 0.6, 0.4), -0.5)
    assert (table.color_name, table.color_shares) == ("gray", {"gray": 1.0})
    assert color_name(table.color_rgb) == "gray"


def test_the_colour_is_optional():
    (table,) = parse_object_list([LINE.removesuffix(' "gray"')], "list")
    assert (table.color_name, table.color_rgb, table.color_shares) == (None, None, {})


@pytest.mark.parametrize("name", COLOR_NAMES)
def test_paint_is_seen_as_its_own_name(name):
    assert color_name(PAINT[name]) == name


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff\r\n{LINE}  \r\n\r\n",
        f"# the lounge\nid cx cy cz lx ly lz heading label\n{LINE}",
        LINE.upper(),
        LINE.replace("gray", "Grey"),
        LINE.replace(" ", "\t"),
        LINE.replace(" ", "   "),
        LINE.replace('"', ""),
        LINE.replace('"', "'"),
        LINE.replace(".", ","),
        LINE.replace("-", "\u2212"),
        "7 1.5 -2.25 0.2 1.1 0.6 0.4 -0.5 \u201ccoffee table\u201d \u201cgray\u201d",
        '7.0 1.5 -2.25 2e-1 +1.1 .6 0.4 -0.5 "coffee table" gray',
        "7\t1.5\t-2.25\t0.2\t1.1\t0.6\t0.4\t-0.5\tcoffee table\tgray",
        "7;1,5;-2,25;0,2;1,1;0,6;0,4;-0,5;coffee table;gray;;\n;;;;;;;;;",
        '7; 1,5; -2,25; 0,2; 1,1; 0,6; 0,4; -0,5; "coffee table"; "gray"',
        '7, 1.5, -2.25, 0.2, 1.1, 0.6, 0.4, -0.5, "coffee table", "gray"',
        '"7","1,5","-2,25","0,2","1,1","0,6","0,4","-0,5","coffee table","gray"',
    ],
)
def test_other_spellings_of_a_list_load_alike(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path, LINE)


@pytest.mark.parametrize(
    ("written", "label"),
    [
        ("orange", "orange"),
        ("newton's cradle", "newton's cradle"),
        ('"3 seat sofa" gray', "3 seat sofa"),
        ('"cup; blue, tall"', "cup; blue, tall"),
    ],
)
def test_odd_labels_stay_whole(written, label):
    assert parse_object_list([f"1 0 0 0 1 1 1 0 {written}"], "list")[0].label == label


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('1 0 0 0 1 1 1 "cup"', "expected: id cx"),
        ('1 0 0 0 1 1 1 "paper cup"', "quotation mark"),
        ('1 0 0 0 1 1 1 0 0 "cup"', "too many numbers"),
        ("1,0,5,0,0,1,1,1,0,cup", "too many numbers"),
        ('1 0 x 0 1 1 1 0 "cup"', "cy is 'x'"),
        ('1 nan 0 0 1 1 1 0 "cup"', "not finite"),
        ('1 0 0 0 1 1 1e999 0 "cup"', "not finite"),
        ('1 0 0 0 1 -1 1 0 "cup"', "negative"),
        ('1 4500 0 0 1 1 1 0 "cup"', "limit of 1,000 metres"),
        ('1.5 0 0 0 1 1 1 0 "cup"', "whole number"),
        ('1 0 0 0 1 1 1 0 "\x1b[2Jcup"', "printable"),
        ('1 0 0 0 1 1 1 0 " "', "label is empty"),
        (LINE, "id 7 is also on line 1"),
        (42, "not text"),
    ],
)
def test_a_bad_line_is_named(line, cause):
    with pytest.raises(InputError, match=rf"^list, line 3: .*{cause}") as caught:
        parse_object_list([LINE, "", line], "list")
    assert str(caught.value).isprintable()


def test_twenty_thousand_objects_load_and_one_more_is_refused():
    lines = [f'{index} 0 0 0 1 1 1 0 "box"' for index in range(20_001)]
    assert len(parse_object_list(lines[:-1], "list")) == 20_000
    with pytest.raises(InputError, match="line 20001: more than 20,000 objects"):
        parse_object_list(lines, "list")


@given(st.integers(0, len(CSV)), st.integers(0, 5), st.text(" \t\n\"';,.-_%#e1x", max_size=4))
def test_damage_gives_a_scene_or_an_input_error(tmp_path_factory, at, cut, insert):
    folder = tmp_path_factory.getbasetemp()
    for text in (CSV, f"{LINE}\n"):
        start = at % len(text)
        try:
            assert load(folder, text[:start] + insert + text[start + cut :])
        except InputError as error:
            assert "\n" not in str(error)


def test_a_csv_gives_aliases_and_dominant_colours(tmp_path):
    tv, sofa = load(tmp_path, CSV, "den_object_result.csv")
    assert (tv["label"], list(tv["other_labels"])) == ("tv", ["television"])
    assert (tv["color_name"], tv["color_rgb"]) == ("gray", (47, 79, 79))
    assert tv["color_shares"] == pytest.approx({"maroon": 0.4, "gray": 0.5})
    assert (sofa["other_labels"], sofa["color_name"], sofa["color_rgb"]) == ({}, None, None)


@pytest.mark.parametrize(
    "text",
    [
        CSV.upper(),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", "\t").replace("\n", "\r\n\r\n"),
        CSV.replace(",", ", "),
        CSV.replace("maroon,0.4", "maroon,40%"),
        f"sep=,\nExported scene\n{CSV},,,\n",
    ],
)
def test_other_spellings_of_a_csv_load_alike(tmp_path, text):
    assert load(tmp_path, text, encoding="utf-16") == load(tmp_path, CSV)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("object_bbox_cz", "height", "line 1: needs one column named object_bbox_cz"),
        ("4,sofa", "3,sofa", "line 3: id 3 is also on line 2"),
        ("1.5", "1,5", "line 2: has 26 values for 25 columns"),
        (",0.8,0,_,_,_,_,_", "", "line 3: ends before object_bbox_zlength"),
        ("maroon,0.4", "maroon,0.4%", "line 2: .*may be a fraction"),
        ("47,79", "470,79", "line 2: .*0 to 255"),
    ],
)
def test_a_bad_csv_row_is_named(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, CSV.replace(old, new))


def test_a_folder_gives_its_csv_before_its_list(tmp_path):
    with pytest.raises(InputError, match="holds no object_list"):
        load_scene(tmp_path)
    (tmp_path / "Object_List.TXT").write_text(LINE)
    assert len(load_scene(tmp_path).objects) == 1
    (tmp_path / "den_object_result.csv").write_text(CSV)
    assert len(load_scene(tmp_path).objects) == 2
    assert load_scene(tmp_path).name == tmp_path.name
    assert load_scene(tmp_path / "den_object_result.csv").name == "den"
    (tmp_path / "hall_object_result.csv").write_text(CSV)
    with pytest.raises(InputError, match="name one of them"):
        load_scene(tmp_path)


def test_both_formats_of_a_real_scene_agree(data):
    folder = data / "scenes" / "loft"
    listed = {item.object_id: item for item in load_scene(folder / "object_list.txt").objects}
    objects = load_scene(folder).objects
    assert len(objects) == len(listed) == 115
    for item in objects:
        assert item.label == listed[item.object_id].label
        assert item.box.center == pytest.approx(listed[item.object_id].box.center, abs=0.01)
        assert item.color_name in item.color_shares


def _vla3d_folder(folder, regions):
    box = "bbox_cx,bbox_cy,bbox_cz,bbox_xlength,bbox_ylength,bbox_zlength,bbox_heading"
    (folder / "s_region_result.csv").write_text(
        f"region_id,region_label,{box.replace('bbox', 'region_bbox')}\n{regions}"
    )
    (folder / "s_object_result.csv").write_text(
        f"object_id,region_id,raw_label,{box.replace('bbox', 'object_bbox')},object_front_heading\n"
        "0,0,floor,0,0,-1.37,12,6,0.04,0,_\n"
        "1,0,crate,-3,0,-1.2,0.3,0.3,0.3,0,1.5\n"
        "2,1,crate,3,0,-0.4,0.3,0.3,0.3,0,_\n"
    )
    return folder


def test_regions_fronts_and_a_sunken_floor_are_read(tmp_path):
    regions = "0,Garage,-3,0,0,6,6,3,0\n1,livingroom,3,0,0,6,6,3,0\n"
    scene = load_scene(_vla3d_folder(tmp_path, regions))
    assert (scene.floor_z, scene.objects[1].front) == (-1.35, 1.5)
    for question, expected in {"crate in the lounge": 2, "crate on the floor": 1}.items():
        assert solve(parse_question(question), scene.objects).target.chosen[0].object_ids == (
            expected,
        )


def test_a_bad_region_is_named_and_the_objects_still_open(tmp_path, caplog):
    scene = load_scene(_vla3d_folder(tmp_path, "0,garage,west,0,0,6,6,3,0\n"))
    assert "s_region_result.csv, line 2: cx is 'west'" in caplog.text
    assert [item.region for item in scene.objects] == [None] * 3


@pytest.mark.parametrize("level", [-1.4, 0.0, 3.2])
def test_the_floor_is_found_without_a_floor_object(level):
    lines = [f"{i} {2 * i} 0 {level + 0.4} 1 1 0.8 0 table" for i in range(3)]
    lines.append(f"9 0 0 {level + 1.1} 0.5 0.5 0.6 0 crate")
    assert Scene("s", parse_object_list(lines, "s")).floor_z == level


@pytest.mark.parametrize("slabs", [True, False])
@pytest.mark.parametrize(
    ("storeys", "start"),
    [((-3, 0), 0), ((-6, -3, 0.2, 3.3), 0.2), ((-1.4, 1.3), -1.4), ((-3,), -3), ((0, 3), 0)],
)
def test_the_robot_starts_on_the_storey_of_the_origin(storeys, start, slabs):
    rows = []
    for z in storeys:
        rows += [f'0 0 {z - 0.02} 8 8 0.04 0 "floor"'] * slabs
        rows += [f'{x} 2 {z + 0.4} 1 1 0.8 0 "table"' for x in (-2, 0, 2)]
        rows += [f'0 0 {z + 2.3} 0.4 0.4 0.4 0 "lamp"']
    lines = [f"{number} {row}" for number, row in enumerate(rows)]
    assert Scene("s", parse_object_list(lines, "s")).floor_z == pytest.approx(start)


@pytest.mark.parametrize("others", [(-3.3, 3.3), (3.3,), (-3.3,)])
def test_a_floor_beside_the_origin_wins_over_other_storeys_right_at_it(others):
    rows = ['3.6 0 -0.02 6 6 0.04 0 "floor"', *(f'0 0 {z} 8 8 0.04 0 "floor"' for z in others)]
    lines = [f"{number} {row}" for number, row in enumerate(rows)]
    assert Scene("s", parse_object_list(lines, "s")).floor_z == 0
