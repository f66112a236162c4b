"""Every size that the agent knows of everyday things. `lexicon` looks them up by name.

A row of FORMS holds ranges in metres that cover nearly all of its kind: the longer and the shorter
side of the footprint, the height, and the height of the underside above the floor. A name with
several rows comes in several forms. All are general knowledge, and were measured in no scene.
"""

from __future__ import annotations

from typing import NamedTuple

Range = tuple[float, float]


class Form(NamedTuple):
    names: list[str]
    length: Range
    width: Range
    height: Range
    bottom: Range


class Proportions(NamedTuple):
    """In metres: the usual range of the longer side, and of the height of the top."""

    length: Range
    top: Range


_TABLE = """
    chair                              | .4-.75   .38-.7   .7-1.25  0-0
    armchair                           | .65-1.3  .6-1.1   .65-1.3  0-0
    sofa                               | 1.2-3.2  .7-1.3   .6-1.15  0-0
    sofa                               | .8-1.4   .7-1.2   .6-1.1   0-0
    sofa                               | 2-4      1.4-3    .6-1.1   0-0
    stool                              | .28-.6   .28-.55  .35-.9   0-0
    ottoman                            | .35-1.1  .35-.8   .3-.5    0-0
    bench                              | .9-2.4   .3-.65   .38-.95  0-0
    bed, bed frame                     | 1.9-2.6  .9-2.3   .35-1.6  0-0
    mattress, blanket                  | 1.2-2.4  .6-2.2   .08-.6   .05-.6
    dining table, kitchen table        | .8-2.8   .7-1.4   .68-.85  0-0
    conference table                   | 1.8-6    .9-1.8   .68-.85  0-0
    coffee table                       | .55-1.5  .45-1    .28-.56  0-0
    side table, nightstand             | .33-.8   .3-.65   .35-.75  0-0
    desk, dressing table               | .9-2.2   .4-1     .68-.95  0-0
    console table                      | .8-1.8   .25-.5   .7-.95   0-0
    cabinet, dresser                   | .45-2.2  .33-.75  .6-1.4   0-0
    cabinet, wardrobe                  | .6-3     .35-.8   1.6-2.7  0-0
    kitchen cabinet                    | .4-3     .28-.5   .35-1    1.2-2
    file cabinet                       | .4-1     .35-.65  .55-1.5  0-0
    tv cabinet                         | 1-4      .3-.75   .3-.85   0-.2
    counter, kitchen island            | 1-4.5    .5-1.2   .8-1.15  0-0
    bookcase, shelf                    | .5-3     .22-.6   .75-2.6  0-0
    shelf                              | .4-2.8   .15-.55  .02-.9   .7-2.1
    refrigerator                       | .55-1.1  .5-.85   .85-2.1  0-0
    stove, oven, dishwasher            | .55-1    .5-.7    .55-1    0-.9
    stove                              | .5-.95   .4-.65   .02-.15  .8-.95
    washing machine                    | .55-.75  .45-.7   .8-1.05  0-0
    range hood                         | .55-1.2  .35-.65  .15-1.3  1.4-1.9
    sink                               | .4-1.2   .3-.6    .1-.5    .55-.9
    sink                               | .45-1.2  .35-.6   .75-1.1  0-0
    toilet                             | .5-.8    .33-.5   .35-.9   0-.2
    bathtub                            | 1.3-2    .65-1.1  .4-.85   0-0
    shower                             | .75-1.8  .7-1.2   1.8-2.5  0-0
    water cooler                       | .28-.45  .28-.42  .9-1.6   0-0
    fireplace                          | .7-2     .08-.7   .45-1.6  0-.8
    radiator                           | .4-2     .06-.25  .35-1    0-.3
    air conditioner                    | .7-1.2   .17-.35  .24-.4   1.8-2.7
    piano                              | 1.3-2.2  .35-1.6  .8-1.4   0-0
    coat rack                          | .3-.8    .3-.7    1.5-2    0-0
    folding screen                     | .9-2.8   .05-.7   1.4-2.2  0-0
    column                             | .2-.9    .2-.8    2.2-4.5  0-0
    stairs                             | 2-5.5    .8-2.6   1.5-4.5  0-0
    door, door frame                   | .7-2     .03-.3   1.9-2.7  0-0
    cabinet door                       | .3-.8    .01-.07  .4-1     0-1.6
    window, window frame               | .5-3     .03-.3   .6-2     .5-1.4
    window, window frame               | 1-10     .03-.4   1.8-4    0-.4
    curtain                            | .4-4.5   .05-.35  1.3-3.2  0-.9
    carpet                             | 1.2-5    .7-3.6   0-.04    0-0
    mat                                | .5-1.5   .35-.9   0-.04    0-0
    picture, painting, poster, drawing | .25-1.8  .01-.07  .25-1.5  .8-2.1
    picture, photo, photo frame        | .1-.35   .02-.16  .1-.38   .4-1.8
    photo, photo frame                 | .18-.7   .01-.05  .18-.7   1-2.1
    mirror                             | .35-1.8  .01-.1   .45-1.4  .75-1.5
    mirror                             | .35-1.1  .02-.45  1.3-2.2  0-.5
    whiteboard, blackboard, map        | .6-3.6   .01-.12  .5-1.6   .7-1.4
    projector screen                   | 1.5-3.6  .02-.2   1-2.4    .5-1.3
    wall decal                         | .4-3     0-.03    .4-2.5   .2-1.8
    calendar, sign                     | .2-.6    0-.08    .12-.7   1-2.3
    clock                              | .2-.7    .02-.1   .2-.7    1.4-2.4
    clock, alarm clock                 | .07-.3   .04-.15  .06-.3   .4-1.6
    light switch, outlet               | .06-.18  0-.03    .06-.14  .2-1.4
    tv                                 | .7-1.9   .03-.32  .42-1.15 .35-1.5
    monitor                            | .4-.85   .05-.26  .3-.6    .68-1
    laptop                             | .28-.45  .2-.38   .02-.3   .4-1
    computer                           | .33-.6   .15-.26  .3-.55   0-.8
    keyboard                           | .28-.5   .1-.22   .01-.05  .62-.9
    mouse, remote control, phone       | .09-.24  .04-.09  .01-.05  .35-1
    phone                              | .15-.3   .12-.25  .06-.22  .45-1
    printer, microwave                 | .38-.7   .28-.55  .18-.45  .55-1.5
    kettle, toaster, coffee machine    | .17-.42  .13-.33  .15-.45  .65-1.1
    speaker                            | .12-.4   .1-.35   .15-.5   .3-2.4
    speaker                            | .18-.45  .15-.4   .6-1.3   0-0
    desk lamp, table lamp              | .15-.65  .12-.45  .25-.85  .35-1.1
    floor lamp                         | .25-1    .25-.6   1.2-2.1  0-0
    ceiling lamp, chandelier           | .2-1.2   .2-.9    .08-1.3  1.6-3
    wall lamp                          | .1-.45   .08-.3   .12-.55  1.3-2.8
    spotlight                          | .07-.35  .07-.22  0-.2     2.3-3.6
    lantern                            | .12-.4   .12-.4   .2-.75   0-2
    candle, candle holder              | .04-.2   .04-.15  .06-.45  .3-1.6
    potted plant                       | .3-1.2   .3-1.1   .5-2.2   0-0
    potted plant                       | .12-.6   .12-.55  .15-.75  .3-2
    flower                             | .08-.6   .06-.5   .15-.75  .35-1.4
    vase, jar                          | .07-.33  .07-.3   .12-.55  .1-1.9
    vase                               | .2-.55   .2-.55   .45-1.3  0-0
    bottle                             | .05-.12  .05-.11  .14-.38  .35-1.7
    cup, glass                         | .07-.15  .06-.12  .07-.2   .35-1.3
    bowl                               | .12-.45  .12-.42  .05-.2   .35-1.3
    plate, tray                        | .16-.55  .15-.4   .01-.06  .35-1.1
    book                               | .17-.36  .11-.26  .015-.14 .3-1.8
    book                               | .15-.8   .03-.27  .17-.35  .1-2.1
    magazine, newspaper, paper, folder | .22-.48  .16-.34  0-.04    .3-1.1
    box                                | .14-.6   .1-.45   .07-.4   0-1.9
    box                                | .3-.9    .25-.7   .2-.9    0-0
    pillow                             | .33-.8   .12-.45  .28-.62  .3-.75
    pillow                             | .45-.9   .3-.6    .1-.32   .35-.75
    towel                              | .25-.8   .03-.35  .05-1    .4-1.4
    tablecloth                         | .9-2.8   .3-1.5   .01-.45  .35-.8
    trash can, basket                  | .22-.55  .2-.5    .24-.9   0-0
    suitcase, bag, backpack            | .28-.8   .14-.45  .25-.8   0-.6
    shoe                               | .22-.35  .08-.28  .04-.25  0-0
    guitar                             | .3-.48   .07-.38  .9-1.2   0-1
    figurine, sculpture, decoration    | .08-.55  .05-.4   .1-.7    .35-2
    sculpture                          | .25-.9   .2-.8    .7-2     0-.3
    toilet paper, soap                 | .07-.18  .05-.14  .03-.22  .4-1.3
    fire extinguisher                  | .13-.3   .1-.22   .35-.7   0-1.2
"""


def _names(text: str) -> list[str]:
    return [" ".join(name.split()) for name in text.split(",")]


def _form(row: str) -> Form:
    names, ranges = row.split("|")
    pairs = (text.split("-") for text in ranges.split())
    return Form(_names(names), *((float(low), float(high)) for low, high in pairs))


FORMS = [_form(row) for row in _TABLE.strip().splitlines()]

# In metres, the least that a thing's longest side can be. This table and the next are limits to
# act on, so they are looser than the usual ranges of FORMS, which only weigh a name.
LEAST_SIDES = {
    0.05: _names("""cup, glass, bowl, plate, bottle, jar, book, magazine, newspaper, phone,
        tv remote, candle, kettle, toaster, mouse, soap, alarm clock"""),
    0.1: _names("speaker, picture, painting, poster"),
    0.15: _names("""laptop, keyboard, monitor, microwave, printer, pillow, trash can, clock,
        calendar"""),
    0.35: _names("chair, armchair, stool, nightstand, side table, ottoman, toilet, guitar"),
    0.4: _names("window, mirror, whiteboard"),
    0.5: _names("tv"),
    0.6: _names("coffee table, file cabinet, radiator, water cooler"),
    0.55: _names("table, cabinet, door"),
    1.0: _names("""sofa, bench, desk, dining table, kitchen counter, tv cabinet, bathtub,
        refrigerator, wardrobe, bookcase, coat rack"""),
    1.6: _names("bed"),
}

# These tell a dining table from the other tables where the labels do not.
PROPORTIONS = {
    "dining table": Proportions((1.0, 4.0), (0.65, 1.1)),
    "conference table": Proportions((1.6, 8.0), (0.65, 1.0)),
    "kitchen table": Proportions((0.8, 3.0), (0.65, 1.1)),
    "coffee table": Proportions((0.5, 1.8), (0.2, 0.6)),
    "side table": Proportions((0.25, 1.0), (0.3, 0.8)),
    "nightstand": Proportions((0.25, 0.9), (0.3, 0.8)),
    "desk": Proportions((0.8, 3.0), (0.65, 1.0)),
    "tv cabinet": Proportions((1.0, 5.0), (0.3, 0.9)),
    "floor lamp": Proportions((0.15, 1.5), (1.1, 2.3)),
    "ceiling lamp": Proportions((0.05, 2.5), (2.0, 8.0)),
}
