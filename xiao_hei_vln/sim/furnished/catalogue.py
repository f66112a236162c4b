"""Which of the library's models can stand for a label."""

from __future__ import annotations

from functools import lru_cache

from xiao_hei_vln.sim.furnished.library import Library, Model
from xiao_hei_vln.sim.vocabulary import similarity

# A noun, and the names under which Sweet Home 3D lists such things, besides the noun itself.
_LISTED_AS = """
sofa: couch, winchester sofa, futon couch
armchair: winchester armchair, rattan armchair, modern armchair
chair: oak chair, osaka chair, plastic chair, teck chair, modern armchair
deck chair: beach chair, relax chair
bar chair: bar stool
stool: bar table
bench: little bank, painted bench
ottoman: piano bench
bed: iron bed, captain's bed
table: black table, wooden table, wooden alder table, bar table, coffee table
dining table: table, black table, wooden table, wooden alder table
coffee table: table, black table
side table: bar table, cafe table, round table
round table: oak table, cafe table
desk: wooden desk, desk table
dressing table: wooden desk, desk table
nightstand: bedside table
cabinet: lower cabinet, small lower cabinet, upper cabinet, island, dresser with drawers, chest
dresser: dresser with drawers, chest
drawer: drawers cabinet, dresser with drawers
file cabinet: filing cabinet
tv cabinet: tv stand
kitchen island: island
refrigerator: fridge, large fridge
stove: cooktop, large stove, induction cooker 4 zones
oven: double oven, small oven
range hood: hood
kettle: teapot, espresso kettle
coffee pot: coffee press, espresso kettle, teapot
coffee machine: coffee brewer, coffee maker
piano: upright piano, grand piano
guitar: electric guitar
laptop: apple ibook
phone: wireless phone, mobile phone, apple iphone
remote: tv remote control
printer: inkjet printer and scanner
scanner: inkjet printer and scanner
projector: video projector
camera: reflex camera
security camera: cctv, surveillance camera
air conditioner: air conditioning - internal unit
fan: table fan, rigged fan
switch: square switch, rounded switch, wall switch
fire alarm: smoke detector
fire extinguisher: extinguisher
lamp: little lamp, desk lamp, pedestal vase lamp
floor lamp: lamp, little lamp
desk lamp: little lamp
ceiling lamp: chandelier lamp, hanging light
wall lamp: wall light, wall spotlight, porch light
lantern: japanese lantern, outdoor lamp, camping lamp
plant: little plant, decorative plant, indoor plant, spathiphyllum, succulent plant, ficus, yucca
bamboo: yucca, indoor plant
flower: tulips, white lily, orchids
tree: ficus, acacia, copper beech, sycamore maple
palm: palm tree, yucca
jar: old jar, pottery, vase
pot: pottery, old jar
cup: coffee cup, coffee mug
paper cup: plastic cup
glass: beer glass
wine glass: glass, cocktail glass
bottle: wine bottle, beer bottle
lotion: bottle
cream: cosmetics pot
perfume bottle: flacon
plate: oval plate
bowl of apples: bowl with fruits
fruit bowl: bowl with fruits
tray: letter tray
ashtray: hashtray
knife: kitchen knife
knife rack: knife stand
cutting board: chopping board
pen: pencil
pen holder: penbox
marker: text marker
box: cardboard box
basket: shopping basket
laundry basket: clothes basket
trashcan: dustbin, bullet trash can, recycling bin
bag: handbag, backpack
shoe: sneakers, mocassin, woman shoes
boot: bootie
toy: wood toy, toy train, car model
hat: cap
clothes: folded clothes, hanging clothes
hanger: clothes hanger, wire coathanger
eyeglass: glasses, sunglasses
dvd: dvd player
towel rail: towel rack
toilet: toilets unit
toiletpaper: toilet paper dispenser
sink: washbasin
bathtub: bath, island bath
shower: shower stall
shower head: shower head and faucet
tap: garden faucet
folding screen: screen
firewood: wood logs
chess: chessboard
sculpture: deer, horse, mannequin female
figurine: deer, horse, bulldog
horse figurine: horse
cat figurine: cat, siamese cat
"""
# Models that are not what their name says, or that bring other objects along, which would
# spoil a count: sofas with cushions, desks with shelves, a table under a cloth.
_UNFIT = """
blendswap-cc-0: ammoBox box couch2 cupboard desk foldingChair lamp2 armchair
blendswap-cc-by: book
katorlegaz: bowl custom-desk MIDI-keyboard
scopia: basin bathroom1 bathroom3 box_room coffee_table complements2 cooker ext_chair rails
scopia: living_room_table office_box simple_sofa sofa_white_beige table3 vase5
scopia: ficusTree wooden_office_pear_table
"""
_NAMES = {
    noun: names.split(", ")
    for noun, names in (row.split(": ") for row in _LISTED_AS.strip().splitlines())
}
_UNFIT_IDS = {
    f"{archive}/{stem}"
    for archive, stems in (row.split(": ") for row in _UNFIT.strip().splitlines())
    for stem in stems.split()
}
SAME_NAME = 0.95  # The similarity of synonyms.
SAME_KIND = 0.6  # Of a shared head noun, or of things that are taken for one another.


@lru_cache(maxsize=4096)
def candidates(library: Library, label: str) -> tuple[float, tuple[Model, ...]]:
    """How well the best name fits the label, from 0 to 1, and the models under that name."""
    models = [model for model in library.models if model.id not in _UNFIT_IDS]
    names = dict.fromkeys(model.name for model in models)

    def under(noun: str) -> tuple[Model, ...]:
        # An archive's names are taken as written: mending typos would make a tablet a table.
        listed = {noun, *_NAMES.get(noun, ())}
        return tuple(
            model
            for model in models
            if model.name in listed
            or (not model.member and similarity(noun, model.name) >= SAME_NAME)
        )

    def fit(noun: str) -> float:
        # Any chair can stand for a "manager chair", but a baby's high chair is no plain "chair".
        score = similarity(noun, label)
        return score if score >= 0.8 or noun in _NAMES else 0.0

    for noun in sorted([*_NAMES, *names], key=fit, reverse=True):
        if fit(noun) < SAME_KIND:
            break
        if found := under(noun):
            return fit(noun), found
    return 0.0, ()
