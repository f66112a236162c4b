"""Everything that can be put in a room: its usual size in metres and the colours it comes in."""

from __future__ import annotations

from typing import NamedTuple

from xiao_hei_vln.geometry import Vec3


class Item(NamedTuple):
    """`size` is width, depth and height, seen from the front."""

    size: Vec3
    colors: tuple[str, ...]


_WOOD = ("brown", "brown", "white", "black")
_CLOTH = ("gray", "blue", "green", "red", "brown", "white")
_BRIGHT = ("red", "blue", "green", "yellow", "white", "black", "purple", "orange")
_METAL = ("black", "gray", "white")

STOCK: dict[str, Item] = {
    # On the floor
    "armchair": Item((0.85, 0.85, 0.9), _CLOTH),
    "bed": Item((1.6, 2.05, 0.95), ("white", "gray", "blue")),
    "bench": Item((1.3, 0.42, 0.45), _WOOD),
    "bookcase": Item((1.1, 0.36, 1.8), _WOOD),
    "cabinet": Item((1.3, 0.45, 0.8), _WOOD),
    "carpet": Item((2.4, 1.7, 0.01), _CLOTH),
    "chair": Item((0.47, 0.5, 0.9), ("black", "brown", "white", "blue", "red")),
    "coffee table": Item((1.1, 0.6, 0.42), _WOOD),
    "column": Item((0.35, 0.35, 2.7), ("white",)),
    "desk": Item((1.5, 0.7, 0.74), _WOOD),
    "dining table": Item((1.7, 0.92, 0.75), _WOOD),
    "dresser": Item((1.2, 0.48, 0.82), _WOOD),
    "file cabinet": Item((0.5, 0.55, 0.72), _METAL),
    "floor lamp": Item((0.38, 0.38, 1.6), _METAL),
    "kitchen counter": Item((2.5, 0.62, 0.88), ("white", "gray")),
    "nightstand": Item((0.48, 0.42, 0.52), _WOOD),
    "ottoman": Item((0.65, 0.6, 0.4), _CLOTH),
    "potted plant": Item((0.5, 0.5, 1.1), ("green",)),
    "refrigerator": Item((0.75, 0.72, 1.8), ("white", "gray")),
    "side table": Item((0.5, 0.5, 0.55), _WOOD),
    "sofa": Item((2.2, 0.92, 0.85), _CLOTH),
    "stool": Item((0.4, 0.4, 0.5), _BRIGHT),
    "trash can": Item((0.33, 0.33, 0.5), ("black", "gray", "blue", "green")),
    "tv cabinet": Item((1.9, 0.45, 0.52), _WOOD),
    "wardrobe": Item((1.4, 0.6, 2.05), _WOOD),
    # At most one in a scene, so that even a large one has things that need no describing
    "coat rack": Item((0.45, 0.45, 1.75), _WOOD),
    "easel": Item((0.65, 0.55, 1.55), ("brown",)),
    "fan": Item((0.42, 0.35, 1.15), _METAL),
    "fireplace": Item((1.3, 0.4, 1.1), ("gray", "white", "maroon")),
    "guitar": Item((0.38, 0.22, 1.0), ("brown", "red", "black")),
    "laundry basket": Item((0.48, 0.4, 0.58), ("white", "brown")),
    "piano": Item((1.45, 0.6, 1.2), ("black", "brown")),
    "radiator": Item((0.9, 0.16, 0.65), ("white",)),
    "sculpture": Item((0.4, 0.4, 1.25), ("white", "gray")),
    "suitcase": Item((0.48, 0.28, 0.7), _BRIGHT),
    "water cooler": Item((0.34, 0.36, 1.25), ("white", "blue")),
    # On or in furniture
    "book": Item((0.26, 0.19, 0.045), _BRIGHT),
    "bottle": Item((0.09, 0.09, 0.3), ("green", "blue", "white")),
    "bowl": Item((0.26, 0.26, 0.12), _BRIGHT),
    "box": Item((0.28, 0.22, 0.18), _BRIGHT),
    "candle": Item((0.09, 0.09, 0.2), ("white", "red", "yellow")),
    "computer monitor": Item((0.54, 0.16, 0.42), _METAL),
    "cup": Item((0.1, 0.1, 0.13), _BRIGHT),
    "kettle": Item((0.22, 0.18, 0.25), ("red", "gray", "white", "black")),
    "lamp": Item((0.27, 0.27, 0.48), ("white", "yellow", "black", "blue")),
    "laptop": Item((0.33, 0.24, 0.22), _METAL),
    "magazine": Item((0.29, 0.22, 0.02), _BRIGHT),
    "microwave": Item((0.5, 0.36, 0.3), _METAL),
    "phone": Item((0.2, 0.18, 0.12), _METAL),
    "photo": Item((0.2, 0.04, 0.26), _WOOD),
    "pillow": Item((0.44, 0.18, 0.4), _BRIGHT),
    "printer": Item((0.4, 0.36, 0.24), _METAL),
    "speaker": Item((0.16, 0.18, 0.28), ("black", "white")),
    "toaster": Item((0.28, 0.18, 0.2), _METAL),
    "tray": Item((0.34, 0.24, 0.03), _WOOD),
    "tv": Item((1.1, 0.1, 0.68), ("black",)),
    "vase": Item((0.19, 0.19, 0.35), _BRIGHT),
    # On a wall
    "calendar": Item((0.35, 0.02, 0.5), ("white",)),
    "clock": Item((0.36, 0.05, 0.36), ("black", "white", "red")),
    "mirror": Item((0.65, 0.03, 0.85), ("gray",)),
    "painting": Item((0.95, 0.04, 0.65), _BRIGHT),
    "picture": Item((0.55, 0.03, 0.45), _BRIGHT),
    "wall lamp": Item((0.2, 0.16, 0.28), ("white", "yellow", "black")),
    "whiteboard": Item((1.5, 0.03, 0.95), ("white",)),
    "window": Item((1.3, 0.14, 1.2), ("aqua",)),
}

LANDMARKS = {
    "living room": ("fireplace", "piano", "guitar", "sculpture", "fan"),
    "bedroom": ("suitcase", "laundry basket", "guitar", "fan", "radiator"),
    "kitchen": ("water cooler", "radiator", "laundry basket"),
    "office": ("water cooler", "easel", "coat rack", "fan"),
    "dining room": ("piano", "fireplace", "sculpture", "radiator"),
    "corridor": (),
}
