"""A small vision model, played from the truth. It is a test fixture, and no measure of any model.

As eyes it misses a quarter of the objects, shifts each box by 3% of a view, and invents one box a
look. As the decider it knows what each listed object truly is, but for a quarter of them, and
makes one decision in five at random.
"""

import math
import random
from dataclasses import replace

from tests.prompts.chaos import at_random
from tests.prompts.reader import call, read
from xiao_hei_vln.detection import Detection
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.sim.solids.shapes import STRUCTURE

MISSED, AT_RANDOM = 0.25, 0.2
SHIFT = 0.03 * 102 * 1920 / 360  # pixels of a panorama, root mean square


class Eyes:
    """`clean` is the detector of a world with no faults."""

    is_slow = True

    def __init__(self, clean, seed):
        self._clean, self._seed = clean, seed

    def detect(self, image, labels):
        dice = random.Random(f"{self._seed} {image.header.seconds}")
        found = [each for each in self._clean.detect(image, labels) if dice.random() >= MISSED]
        x, y, side = dice.uniform(0, 1800), dice.uniform(220, 400), dice.uniform(20, 90)
        found.append(Detection(dice.choice(labels), 0.9, (x, y, x + side, y + side)))
        return [self._shifted(each, dice) for each in found]

    def _shifted(self, detection, dice):
        dx, dy = (dice.gauss(0, SHIFT / math.sqrt(2)) for _ in "xy")
        x1, y1, x2, y2 = detection.bbox_xyxy
        left = (x1 + dx) % 1920
        return replace(detection, mask=None, bbox_xyxy=(left, y1 + dy, left + x2 - x1, y2 + dy))


class Decider(Prompts):
    """It stands in for the agent's prompts too, which is how it learns what a picture shows."""

    def __init__(self, scene, case, known, seed):
        super().__init__()
        self._things = [each for each in scene.objects if each.label not in STRUCTURE]
        self._case, self._known, self._dice = case, known, random.Random(seed)
        self._chaos = at_random(self._dice)

    def decision(self, situation, *more, **named):
        self._situation = situation
        return super().decision(situation, *more, **named)

    def __call__(self, seen):
        if "set_task" in seen.tools:
            return read(seen)
        if self._dice.random() < AT_RANDOM:
            return self._chaos(seen)
        if "name_pictures" in seen.tools:
            names = [self._name(i) for i in self._situation.checking]
            return ToolCall("name_pictures", {"labels": names, "looks": names, "rationale": ""})
        usual = read(seen)
        if getattr(usual, "name", "") == "commit_object":
            for object_id in self._situation.listed_ids():
                thing = self._truth(object_id)
                if thing and thing.object_id == self._case.answer["object_id"]:
                    return call(seen, "commit_object", object_id=object_id)
        return usual

    def _name(self, object_id):
        thing = self._truth(object_id)
        return "unsure" if self._dice.random() < MISSED else thing.label if thing else "none"

    def _truth(self, object_id):
        """The true object that is most like the mapped one in place and size, if any is near."""
        box = self._known()[object_id].box

        def unlike(thing):
            apart = math.dist(thing.box.center, box.center) / (0.3 + max(box.size) / 2)
            return apart + abs(math.log((max(thing.box.size) + 0.1) / (max(box.size) + 0.1)))

        best = min(self._things, key=unlike)
        return best if unlike(best) < 1.8 else None
