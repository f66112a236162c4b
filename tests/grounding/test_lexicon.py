import pytest

from xiao_hei_vln.language.lexicon import KIND_OF, LOOSE, SAME, noun_match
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
