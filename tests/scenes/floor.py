"""Feasibility by exact polygons, sharing nothing with the generator's grid."""

from shapely import LineString, Point, get_parts, union_all

from xiao_hei_vln.geometry import Box

ORIGIN = Point(0, 0)
CLEARANCE = 0.33


class Floor:
    def __init__(self, scene):
        self.boxes = {item.object_id: item.box for item in scene.objects}
        self.rooms = [item.box.footprint for item in scene.objects if item.label == "floor"]
        shapes = []
        for item in scene.objects:
            box = item.box
            if item.label == "door frame":
                opening = Box(box.center, (box.size[0] - 0.2, 1, 1), box.heading)
                shapes.append(box.footprint - opening.footprint)
            elif box.top > 0.05 and box.bottom < 1.0:
                shapes.append(box.footprint)
        self.obstacles = union_all(shapes)
        self.free = union_all(self.rooms).buffer(0.01) - self.obstacles.buffer(CLEARANCE)

    def reachable(self, avoid=()):
        free = self.free
        for zone in avoid:
            free -= self.shape(zone).buffer(1.0 if "near" in zone else 0.05)
        (part,) = [part for part in get_parts(free) if part.contains(ORIGIN)]
        return part

    def shape(self, step):
        ((kind, ids),) = step.items()
        if kind == "between":
            return LineString([self.boxes[group[0]].xy for group in ids])
        return self.boxes[ids[0]].footprint

    def check_instruction(self, case):
        reachable = self.reachable(case.answer["avoid"])
        *earlier, last = case.answer["steps"]
        assert "stop" in last and not any("stop" in step for step in earlier)
        for step in case.answer["steps"]:
            if "between" in step:
                assert self.shape(step).intersection(reachable).length > 0.15, case
            else:
                assert self.shape(step).distance(reachable) < 1.0, case
                assert self.shape(step).distance(ORIGIN) > 1.5, case
        resting = reachable - self.obstacles.buffer(0.75)
        assert self.shape(last).distance(resting) < 1.3, case
