"""What the simulator knows about nouns: which ones name the same thing, and how nearly."""

from __future__ import annotations

import re
from functools import lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from xiao_hei_vln.scene_graph import SceneObject

# The first name of a row stands for the others. A phrase that becomes one word stops answering
# to its head noun: a trash can is no can.
_SYNONYMS = """
sofa, couch, settee, loveseat, sectional
pillow, cushion
cup, mug, teacup
tv, television, telly, tv set, television set, tv screen
tv cabinet, tv stand, tv bench, tv unit, tv console, media console, entertainment center
remote, remote control, remote controller, clicker
column, pillar
plant, potted plant, houseplant, pot plant, house plant, planter
trashcan, trash can, trash bin, garbage can, garbage bin, waste bin, bin, dustbin, wastebasket
trashcan, recycle bin, recycling bin, rubbish bin, waste basket
coffee table, tea table, cocktail table
side table, end table
nightstand, night stand, bedside table, night table, bedside cabinet
refrigerator, fridge
carpet, rug
lamp, light, light fixture
spot lamp, spotlight, focus light, downlight
ceiling lamp, chandelier, pendant light, pendant lamp
floor lamp, standing lamp
wall lamp, sconce
switch, light switch
stair, staircase, stairway, stairwell
bookcase, bookshelf, book shelf, book case
cabinet, cupboard
wardrobe, closet, armoire
dresser, chest of drawers
doorframe, door frame, doorway
photo, photograph, picture frame, photo frame
painting, artwork, wall art
monitor, computer monitor, computer screen, display
phone, telephone, cellphone, smartphone
curtain, drape
blanket, quilt, duvet, comforter, bedspread
tablecloth, table cloth, table runner
armchair, arm chair, fotel
ottoman, footstool, footrest, pouf
stool, stepstool, barstool
tap, faucet
sink, basin, washbasin
bathtub, tub, bath tub
stove, cooker, cooktop, hob
counter, countertop, worktop
decoration, ornament, decor
figurine, statuette
sculpture, statue
ball, sphere, orb
speaker, loudspeaker
ashtray, ash tray
whiteboard, white board
fireplace, fire place, hearth
candlestick, candle holder, candleholder
dvd, dvd player
chess, chessboard, chess board, chess set
eyeglass, eye glasses, spectacles
toiletpaper, toilet paper, toilet roll
partition, partition wall, folding screen, room divider
railing, fence, banister, handrail
decal, sticker
microwave, microwave oven
coffee machine, espresso machine, coffee maker
plate, dish
hookah, shisha
"""
# Things that a detector takes for one another.
_ALIKE = """
picture painting photo poster drawing canvas
table desk
shelf bookcase
cabinet dresser sideboard
cabinet wardrobe
chair armchair
stool ottoman
decoration figurine sculpture
vase jar pottery
plant flower
plant bamboo cactus palm dracaena ivy evergreen branch
lamp lantern
book notebook
magazine newspaper
folder file
computer laptop
computer monitor
monitor screen
shoe boot slipper
bed mattress
candle candlestick
counter island
"""
# Different things that a real detector gives one another's names.
_KINDRED = """
sofa armchair chair bench stool ottoman
sofa bed
table desk nightstand counter island stool
cabinet dresser sideboard wardrobe nightstand counter bookcase shelf
wardrobe refrigerator door
picture painting photo poster drawing mirror whiteboard calendar decal tv
tv monitor laptop screen
vase jar pot bottle cup glass kettle candle
bowl plate tray basket
trashcan basket pot box
plant flower tree vase
pillow blanket towel
book magazine newspaper folder box
microwave oven toaster printer speaker
window door curtain mirror
"""
# A general word finds the particular ones, but not the other way round.
_BROADER = {"table": {"nightstand"}, "seat": {"chair", "armchair", "stool", "sofa", "bench"}}
# Known spellings, so that they attract typos and are never mended into one another.
_WORDS = """
air bag bar base basket beer board boat bottle bowl box bread cable calendar camera can card
ceiling clock clothes conditioner cooler crystal dining door drawer dressing easel elephant floor
fork frame glass guitar handle hanger hat holder horse kettle keyboard kitchen knife lotion map
marker mirror mouse oven paint paper pen plane player pot printer projector rack record shower sign
spoon stand tank toilet towel tower tray tree umbrella wall water window wine block house stone
plank poster toaster heater clothe batter butter string spring stall chain store locker
"""
_ORNAMENTS = {"decoration", "figurine", "sculpture"}
# These say too little alone: a bed frame is not a window frame.
_VAGUE_HEADS = _ORNAMENTS | {"frame", "holder", "rack", "stand", "machine", "player", "screen"}
_IRREGULAR = {"shelves": "shelf", "knives": "knife", "mice": "mouse", "cacti": "cactus"}
_LINKS = {"of", "with", "for"}


def _singular(word: str) -> str:
    if word.endswith("shelves"):
        return word[:-3] + "f"
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if word.endswith(("sses", "xes", "ches", "shes")):
        return word[:-2]
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    plural = word.endswith("s") and not word.endswith(("ss", "us")) and word != "canvas"
    return word[:-1] if plural and len(word) > 2 else word


def _split(text: str) -> tuple[str, ...]:
    return tuple(_singular(word) for word in re.findall(r"[^\W\d_]+", text.lower()))


_CANONICAL = {
    _split(name): _split(row.split(",")[0])
    for row in _SYNONYMS.strip().splitlines()
    for name in row.split(",")
}
_GROUPS = [set(row.split()) for row in _ALIKE.strip().splitlines()]
_KIN = [set(row.split()) for row in _KINDRED.strip().splitlines()]
_KNOWN = sorted(set(_split(_SYNONYMS + _ALIKE + _WORDS)))


def _mend(word: str) -> str:
    if len(word) < 5 or word in _KNOWN:
        return word
    slips = 1 if len(word) < 9 else 2
    rivals = [known for known in _KNOWN if known[0] == word[0] and len(known) >= 5]
    nearest = process.extractOne(word, rivals, scorer=OSA.distance, score_cutoff=slips)
    return nearest[0] if nearest else word


def _canonical(words: tuple[str, ...]) -> tuple[str, ...]:
    """Replace synonyms, the longest phrase first, from the head noun backwards."""
    if not words:
        return ()
    for start in range(max(0, len(words) - 3), len(words)):
        if words[start:] in _CANONICAL:
            return _canonical(words[:start]) + _CANONICAL[words[start:]]
    return _canonical(words[:-1]) + words[-1:]


@lru_cache(maxsize=4096)
def _parse(label: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The name proper, head noun last, and what follows it: "bowl" and "apple"."""
    words = tuple(_mend(word) for word in _split(label) if word not in ("a", "an", "the"))
    link = next((i for i, word in enumerate(words) if i and word in _LINKS), len(words))
    if words in _CANONICAL:
        link = len(words)
    return _canonical(_canonical(words[:link])), _canonical(words[link + 1 :])


def words_of(label: str) -> tuple[str, ...]:
    """The label in standard words, with its head noun last."""
    return _parse(label)[0] or ("unknown",)


@lru_cache(maxsize=65536)
def similarity(asked: str, own: str) -> float:
    """How well a thing called `own` answers to `asked`, from 0 for not at all to 1."""
    (wanted, wanted_rest), (name, rest) = _parse(asked), _parse(own)
    if not wanted or not name:
        return 0.0
    if _split(asked) == _split(own):
        return 1.0
    if "".join(wanted) == "".join(name):
        return 0.95 if wanted_rest == rest else 0.9
    ours, theirs = {*wanted[:-1], *wanted_rest}, {*name[:-1], *rest}
    shared = bool(ours & theirs)
    if wanted[-1] == name[-1]:
        if ours <= theirs:
            return 0.85 if shared else 0.8
        if theirs <= ours or shared:
            return 0.75 if shared else 0.7
        return 0.0 if name[-1] in _VAGUE_HEADS else 0.45
    if any({wanted[-1], name[-1]} <= group for group in _GROUPS):
        if shared:
            return 0.75
        return 0.0 if ours and theirs else 0.4 if ours else 0.6
    if name[-1] in _BROADER.get(wanted[-1], ()):
        return 0.4 if ours else 0.5
    # An elephant figurine is an elephant, though a TV cabinet is no TV.
    if (name[-1] in _ORNAMENTS and wanted[-1] in theirs) or (
        wanted[-1] in _ORNAMENTS and name[-1] in ours
    ):
        return 0.65
    return 0.3 if wanted[-1] in rest else 0.0


@lru_cache(maxsize=16384)
def _best(names: tuple[str, ...], labels: tuple[str, ...]) -> str | None:
    def fit(label: str) -> float:
        aliases = (0.6 * similarity(label, alias) for alias in names[1:])
        return max([similarity(label, names[0]), *(score for score in aliases if score > 0.5)])

    best = max(sorted(labels), key=fit, default=None)
    return best if best is not None and fit(best) > 0 else None


def is_kindred(asked: str, own: str) -> bool:
    """Whether a thing called `own` could pass for what was asked for."""
    heads = {words_of(asked)[-1], words_of(own)[-1]}
    return similarity(asked, own) > 0 or any(heads <= group for group in _KIN)


def best_label(thing: SceneObject, labels: tuple[str, ...]) -> str | None:
    """The asked-for label that best matches the object's own or an alias, if any does."""
    return _best((thing.label, *thing.other_labels), labels)
