"""Names of indoor things, and how they relate. A noun need not be listed here to be understood."""

from __future__ import annotations


def items(text: str) -> list[str]:
    """The entries of a comma-separated table."""
    return [" ".join(item.split()) for item in text.split(",") if item.strip()]


def _table(text: str) -> dict[str, list[str]]:
    rows = (row.split(":") for row in text.split(";") if row.strip())
    return {key.strip(): items(values) for key, values in rows}


# Other spellings and slang, which a detector is less likely to know.
SPELLINGS = _table("""
    table: table top, tabletop;
    tv: telly, t v, tv set; fireplace: fire place; nightstand: night stand; trash can: trashcan;
    bookcase: book case; bookshelf: book shelf; whiteboard: white board; blackboard: black board;
    door frame: doorframe; ashtray: ash tray; bathtub: bath tub; tablecloth: table cloth;
    armchair: arm chair, fotel; toilet: loo; picture: pic; refrigerator: refridgerator;
    laptop: lap top; eyeglasses: eye glasses; step stool: stepstool; spotlight: spot light;
    potted plant: pot plant; houseplant: house plant; teapot: tea pot; footstool: foot stool;
    light switch: lightswitch; backpack: back pack; loveseat: love seat; shelf: shelve;
    ceiling: celling; floor: ground; mouse pad: mousepad; dishwasher: dish washer;
    bar stool: barstool; countertop: counter top; keyboard: key board; cupboard: cup board
""")

SYNONYMS = _table("""
    sofa: couch, settee; pillow: cushion, throw pillow; tv: television, television set;
    refrigerator: fridge; column: pillar; carpet: rug, area rug; cup: mug; stairs: staircase,
    stairway, stair, stairwell; curtain: drape; photo: photograph; bookcase: bookshelf;
    trash can: trash bin, garbage can, garbage bin, bin, dustbin, wastebasket, waste basket,
    waste bin, rubbish bin, wastepaper basket, trash, garbage, trash basket,
    garbage pail, wastebin; nightstand: bedside table, night table,
    bedside cabinet; tv cabinet: tv stand, tv bench, tv unit, tv console, tv table, media console,
    media cabinet, entertainment center; remote control: remote, tv remote, remote controller,
    tv remote control; potted plant: houseplant, indoor plant; phone: telephone;
    monitor: computer monitor, computer screen; mouse: computer mouse; wardrobe: closet, armoire;
    coffee table: tea table; side table: end table; dining table: dinner table;
    dressing table: vanity, vanity table; dresser: chest of drawers, bureau; toilet: commode;
    banister: handrail, railing, bannister; sink: basin, washbasin, wash basin, wash base;
    tap: faucet; bathtub: tub, bath; blanket: quilt, duvet, comforter; stove: cooker, cooktop, hob;
    counter: countertop, worktop; file cabinet: filing cabinet; floor lamp: standing lamp;
    wall lamp: sconce, wall light; ceiling lamp: ceiling light; spotlight: focus light, downlight,
    ceiling spotlight, recessed ceiling light;
    desk lamp: desk light; coffee cup: cup of coffee, coffee mug, mug of coffee;
    coffee machine: coffee maker, espresso machine; soccer ball: football; light switch: switch;
    water cooler: water dispenser; folding screen: room divider; ottoman: footstool, pouf, footrest;
    sculpture: statue; figurine: statuette; decoration: ornament, decor; microwave: microwave oven;
    clothes: clothing, garment; cutting board: chopping board; computer: pc; suitcase: luggage;
    projector screen: projection screen; eyeglasses: spectacles; chess: chessboard, chess set,
    chess board; wall decal: decal, wall sticker; door frame: doorway; plate: dish;
    candle holder: candlestick, candleholder; recycle bin: recycling bin, recycling can;
    kettle: tea kettle;
    range hood: extractor hood, cooker hood; air conditioner: aircon, ac, ac unit,
    air conditioning unit; knife rack: knife block;
    speaker: loudspeaker; office chair: desk chair, computer chair; shelf: shelving unit, shelving;
    backpack: bookbag, book bag, rucksack; whiteboard: dry erase board; blackboard: chalkboard;
    notice board: bulletin board, cork board, corkboard, pinboard; computer tower: cpu, pc tower;
    object: thing, item, something, anything, one, stuff
""")

# Each is a kind of the key, although its name does not end in it.
KINDS = _table("""
    plant: palm, bamboo, cactus, fern, dracaena, evergreen, ivy, succulent, potted branch, bonsai,
    ficus, orchid; potted plant: plant, potted bamboo, potted cactus, potted branch, potted palm,
    potted tree; chair: armchair, recliner; seat: chair, armchair, stool, sofa, bench, ottoman;
    light: lamp, spotlight, lantern, chandelier; lamp: chandelier, bedroom light, reading light;
    artwork: painting, picture, drawing, poster, canvas; art: painting, picture, drawing, poster;
    decoration: figurine, sculpture, decorative ball; sofa: loveseat, sectional; computer: laptop;
    shoe: boot, slipper, sneaker; trash can: recycle bin; screen: monitor, tv; pot: teapot;
    furniture: chair, armchair, table, sofa, bed, cabinet, desk, shelf, stool, bench, wardrobe,
    nightstand, dresser, bookcase, ottoman; phone: cellphone, smartphone; bag: backpack, handbag;
    cabinet: cupboard, sideboard; cup: teacup; board: whiteboard, blackboard
""")

# Things that people often call by each other's names.
_NEIGHBOURS = """
    picture, painting, photo, poster, drawing, canvas, picture frame, photo frame, framed record;
    table, desk; side table, nightstand; nightstand, table; shelf, bookcase; cupboard, cabinet,
    wardrobe, dresser, sideboard; lamp, light, lantern; tv, monitor; stool, ottoman;
    figurine, sculpture, decoration; folding screen, partition wall, partition; door, door frame;
    vase, jar, pottery, pot; cup, glass; kettle, teapot, coffee pot; stove, oven; carpet, mat;
    counter, kitchen island, kitchen bar; book, notebook; folder, file; curtain, blinds;
    banister, fence; flower, plant; tree, plant; flower pot, planter, potted plant;
    candle, candle holder; window, window frame; ball, sphere; bed, bed frame, mattress;
    blanket, cover, throw, bedspread, sheet; whiteboard, blackboard, board; chair, seat;
    chair, stool; armchair, sofa chair, sofa; backpack, bag, suitcase;
    box, storage bin, crate, container;
    trash can, storage bin; trash can, basket; hamper, laundry basket, basket;
    monitor, screen, computer, display; radiator, heater; printer, copier;
    picture, frame, artwork, art; washing machine, washer, dryer; counter, table; rack, shelf;
    cabinet, drawer, file cabinet; desk, counter;
    dresser, nightstand, drawer; lamp, lamp post; umbrella, parasol;
    projector, video beam; kitchen table, dining table; glass, eyeglasses
    """
NEIGHBOURS = [items(group) for group in _NEIGHBOURS.split(";")]

# These end in another noun without being one.
NOT_KINDS = frozenset(
    items("""trash can, watering can, toilet paper, range hood, shower head, soap dish, hot dog,
    toilet glass, block glass, oven door, cabinet door, light switch, knife rack, flower box,
    folding screen, wall tree, pool table, spotlight, coffee pot, dog bed, flower bed, door frame,
    window frame, bed frame""")
)

# "A stack of books" names books.
COLLECTIVES = frozenset(
    items("""pair, stack, pile, set, group, row, bunch, couple, bouquet, cluster, collection, line,
    trio, grouping, bank""")
)
# And "a slice of cake" names a cake.
PORTIONS = frozenset(
    items("piece, slice, sheet, roll, loaf, bar, stick, item, bit, chunk, lump, kind, sort, type")
)
# These stand for a noun that is said elsewhere: "the left one", "the correct object".
STAND_INS = frozenset(
    items("one, object, thing, item, something, anything, target, answer, choice, option, piece")
)
# "An elephant" may well be labelled "elephant figurine".
LIKENESSES = frozenset(items("figurine, decoration, sculpture, toy, model"))
ROOMS = _table("""
    kitchen: kitchen area; bedroom: bed room, master bedroom, guest room, sleeping area;
    bathroom: bath room, restroom, washroom, lavatory, wc;
    living room: livingroom, lounge, sitting room, family room, living area, lounge area, den,
    seating area, sitting area, front room, tv room;
    dining room: diningroom, dining area, eating area; office: study, home office, work area;
    corridor: hall, hallway, passageway, entrance hall, foyer, lobby;
    garage: ; balcony: terrace, patio, porch; garden: yard, backyard, courtyard;
    laundry room: utility room; meeting room: conference room; room:
""")
ABSTRACT = frozenset(
    items("""time, weather, name, meaning, meaning of life, life, joke, answer, question, day, date,
    way, test, help, world, nothing, problem, capital, news, story, number, colour, color, home""")
)

# Also keeps real words from being mended into others: a "cable" is no misspelt "table".
OTHER_NOUNS = items("""
    air vent, alarm, alarm clock, apple, aquarium, bag, balloon, banana, banner, bar, barrel,
    basket, bat, battery, beam, bean bag, bear, beer, bell, belt, bicycle, bike, binder, bird,
    blender, block, boat, boiler, book, bottle, bowl, box, branch, bread, brick, broom, brush,
    bucket, buddha, bulb, bush, button, cable, cage, cake, calendar, camera, can, cap, car, card,
    cart, carton, case, cat, chain, chalk, charger, chart, chest, chimney, chopsticks, circle,
    clock, cloth, coaster, coat, coat rack, coffee, coke, cone, console, container, copier, cord,
    cot, cover, cradle, crate, cream, crib, crystal, cube, dice, dog, doll, door stop, drawer,
    dress, drink, drum, dryer, dumbbell, dvd, dvd player, easel, elephant, elevator, eraser,
    exit sign, extinguisher, fan, faucet, fire alarm, fire extinguisher, firewood, flag, flask,
    flour, fork, fossil, fountain, frame, fruit, futon, game, gate, globe, glove, guitar, hammer,
    hammock, hamper, handle, hanger, hard drive, hat, headboard, headphones, heater, helmet, high
    chair, holder, hood, hook, hookah, horse, hose, iron, jacket, jug, juice, key, knife, label,
    ladder, laundry, leaf, lemon, letter, lid, lipstick, locker, lotion, machine, magazine, map,
    marker, mask, mirror, mixer, mop, mosaic, napkin, newspaper, newtons cradle, note, organizer,
    outlet, pad, pail, paint, pallet, pan, panel, paper, pen, pencil, perfume, person, piano, pill,
    pipe, pitcher, place mat, plan, plane, plank, plant stand, platter, player, plug, pole, port,
    post, printer, purse, pyramid, rack, radiator, radio, rail, ramp, record, ring, robe, rock,
    rope, router, ruler, safe, saucer, scale, scanner, scarf, scissors, shade, sheet, shell, shirt,
    shower, shutter, sign, slide, soap, sock, socket, soda, speaker, spice, sponge, spoon, stand,
    stapler, star, step, stick, sticker, stone, stop sign, stroller, swing, symbol, tablet, tank,
    tape, thermostat, tile, tissue, toaster, tool, toolbox, toothbrush, towel, tower, train, tray,
    treadmill, tripod, trolley, trophy, trunk, tube, umbrella, urn, utensil, vacuum, vent, violin,
    wall, room, wallet, washer, washing machine, watch, water, wheel, wheelchair, wine, wire, wok,
    umbrella stand, coat stand, monitor stand, music stand, guitar stand, speaker stand, wifi,
    red wine, white wine, orange juice, green tea, short wall, lily, jelly, dolly, butterfly,
    conference table, reception desk, vending machine, security camera, notice board, first aid kit,
    office chair, kitchen cabinet, kitchen door, kitchen light, kitchen knife, kitchen sink,
    bathroom cabinet, bathroom stall, bathroom vanity, lounge chair, front door, back door,
    single bed, double bed, bunk bed, paper towel, shower curtain, office printer, desk chair,
    computer chair, dining chair, stuffed animal, hand dryer, top hat, folding chair,
    round table, deck chair, face cream, sofa bed,
    stall, dispenser, plunger, desktop, cubicle,
    bead, booth, litter, pane, reed, scone, sill, trowel,
    framed, sliced, arabic, angled, sticky, stuffed, double, main, side, part, half, section
""")
