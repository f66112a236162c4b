import pytest

from xiao_hei_vln.language import lexicon
from xiao_hei_vln.language.lexicon import KIND_OF, LOOSE, SAME, noun_match, nouns, things
from xiao_hei_vln.language.parse import parse_phrase


@pytest.mark.parametrize(
    ("noun", "label", "expected"),
    [
        ("couch", "Sofa", SAME),
        ("television stand", "TV_cabinet", SAME),
        ("fridge", "refridgerator", SAME),
        ("shelf", "shelves", SAME),
        ("table", "coffee table", KIND_OF),
        ("plant", "potted cactus", KIND_OF),
        ("bowl", "bowl of apples", KIND_OF),
        ("elephant", "elephant figurine", KIND_OF),
        ("coffee table", "table", LOOSE),
        ("picture", "painting", LOOSE),
        ("tv", "tv cabinet", 0),
        ("can", "trash can", 0),
        ("light", "light switch", 0),
        ("cable", "table", 0),
        ("", "table", 0),
    ],
)
def test_noun_match(noun, label, expected):
    assert noun_match(noun, label) == expected


@pytest.mark.parametrize("word", ["crane", "tablet", "stove", "cello", "plank", "loom", "canoe"])
def test_a_real_word_is_not_mended_into_another(word):
    assert parse_phrase(f"the {word}").noun == word


def _facts(name):
    traits = [trait for trait in things.TRAITS if lexicon.has_trait(name, trait)]
    sizes = lexicon.least_side(name), lexicon.proportions_of(name)
    return traits, sizes, lexicon.landmarks_for([name]), set(lexicon.captions(name)) | {name}


def test_synonyms_share_every_fact():
    assert lexicon.has_trait("television", "on_furniture")
    for name, others in nouns.SYNONYMS.items():
        for other in others:
            *facts, captions = _facts(name)
            *other_facts, other_captions = _facts(other)
            assert facts == other_facts, other
            assert captions ^ other_captions <= {name, other}


def test_a_trait_holds_for_kinds_and_not_for_lookalike_names():
    assert lexicon.has_trait("Coffee_Tables", "on_floor")
    assert lexicon.has_trait("bowl of apples", "round")
    assert not lexicon.has_trait("tv cabinet", "on_furniture")
    assert not lexicon.has_trait("oven door", "in_wall")
