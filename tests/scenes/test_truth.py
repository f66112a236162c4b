from xiao_hei_vln.geometry import Box
from xiao_hei_vln.scenes.generator.pieces import Piece
from xiao_hei_vln.scenes.generator.truth import MAYBE, YES, Phrase, Truth


def standing(label, x, y=0.0, color="brown", room=0):
    return Piece(label, Box((x, y, 0.3), (0.6, 0.6, 0.6)), color, "floor", room=room)


def placed(label, host):
    box = Box((*host.box.xy, 0.7), (0.2, 0.2, 0.2))
    return Piece(label, box, "white", "on", host, host.room)


def test_a_close_contest_has_no_winner():
    piano, stool = standing("piano", 0), standing("stool", 2)
    phrase = Phrase("stool").where("closest", Phrase("piano"))
    assert Truth([piano, stool, standing("stool", -4)]).singles_out(phrase, stool)
    assert not Truth([piano, stool, standing("stool", -2.4)]).singles_out(phrase, stool)


def test_the_closest_is_not_asked_for_through_a_wall():
    pieces = [standing("piano", 0), standing("stool", 1, room=1), standing("stool", -4)]
    phrase = Phrase("stool").where("closest", Phrase("piano"))
    assert YES not in Truth(pieces).matches(phrase).values()


def test_a_kindred_name_or_colour_casts_doubt():
    chair = standing("chair", 0, color="red")
    truth = Truth([chair, standing("armchair", 5, color="blue")])
    assert not truth.singles_out(Phrase("chair"), chair)
    assert truth.singles_out(Phrase("chair", "red"), chair)
    truth = Truth([chair, standing("chair", 5, color="maroon")])
    assert not truth.singles_out(Phrase("chair", "red"), chair)


def test_nearness_has_a_band_of_doubt():
    stools = [standing("stool", x) for x in (1.0, 2.0, 3.0)]
    found = Truth([standing("piano", 0), *stools]).matches(
        Phrase("stool").where("near", Phrase("piano"))
    )
    assert found == {stools[0]: YES, stools[1]: MAYBE}


def test_both_attachments_of_a_clause_must_agree():
    bare, first, second = standing("desk", 1), standing("desk", 3), standing("desk", 8)
    cup = placed("cup", first)
    pieces = [standing("piano", 0), first, second, cup, placed("cup", second)]
    phrase = Phrase("cup").where("on", Phrase("desk").where("closest", Phrase("piano")))
    assert Truth(pieces).singles_out(phrase, cup)
    assert not Truth([*pieces, bare]).singles_out(phrase, cup)
