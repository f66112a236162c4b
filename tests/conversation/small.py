"""One small room, in which a question takes about a second."""

from tests.navigation.rooms import block
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.settings import Settings

THINGS = (
    block(1, "table", 1.8, 0, 0.8, 1.2, 0.7, color_name="brown"),
    block(2, "vase", 1.6, 0.35, 0.2, 0.2, 0.3, 0.7, color_name="red"),
    block(3, "vase", 1.6, -0.35, 0.2, 0.2, 0.3, 0.7, color_name="blue"),
    block(4, "sofa", -0.5, -1.9, 2.0, 0.8, 0.8, color_name="green"),
)


def room(*things, length=6.0, width=5.0):
    walls = [(0, y, length, 0.1) for y in (-width / 2, width / 2)]
    walls += [(x, 0, 0.1, width) for x in (-length / 2, length / 2)]
    return Scene("room", (*(block(100 + i, "wall", *w) for i, w in enumerate(walls)), *things))


def hasty(**values):
    return Settings(_env_file=None, patience=0, **values)
