"""Singular and plural forms of English nouns. Only the last word of a compound changes.

Not the `inflect` package: it takes over a second to import, and its "singular" of canvas, lens and
stairs is canva, len and stair, so the exceptions below would stay.
"""

from __future__ import annotations

_IRREGULAR = {
    "shelf": "shelves",
    "bookshelf": "bookshelves",
    "knife": "knives",
    "leaf": "leaves",
    "loaf": "loaves",
    "scarf": "scarves",
    "mouse": "mice",
    "person": "people",
    "man": "men",
    "woman": "women",
    "child": "children",
    "cactus": "cacti",
    "tomato": "tomatoes",
    "potato": "potatoes",
    "cookie": "cookies",
    "movie": "movies",
    "hoodie": "hoodies",
    "menu": "menus",
    "ski": "skis",
    "wifi": "wifis",
}
_SINGULAR = {many: one for one, many in _IRREGULAR.items()}
_SINGULAR_IN_S = {"canvas", "lens", "atlas", "gas", "cactus", "bus", "thermos", "lotus", "ficus"}
# Nouns that name one object although they look plural.
_ALWAYS_PLURAL = {
    *("stairs", "clothes", "headphones", "earphones", "scissors", "chopsticks", "eyeglasses"),
    *("sunglasses", "spectacles", "pants", "trousers", "jeans", "pliers", "tongs", "binoculars"),
    *("eye glasses", "reading glasses", "gymnastics", "blinds"),
}


def singular(noun: str) -> str:
    if " of " in noun:
        head, rest = noun.split(" of ", 1)
        return f"{singular(head)} of {rest}"
    start, _, word = noun.rpartition(" ")
    if noun in _ALWAYS_PLURAL or word in _ALWAYS_PLURAL or word in _SINGULAR_IN_S:
        return noun
    return f"{start} {_singular_word(word)}".strip()


def _singular_word(word: str) -> str:
    if word in _SINGULAR:
        return _SINGULAR[word]
    if not word.endswith("s") or word.endswith(("ss", "us", "is")) or len(word) < 3:
        return word
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith(("sses", "ches", "shes", "xes", "zzes")) or (
        word.endswith("es") and word[:-2] in _SINGULAR_IN_S
    ):
        return word[:-2]
    return word[:-1]


def plural(noun: str) -> str:
    if " of " in noun:
        head, rest = noun.split(" of ", 1)
        return f"{plural(head)} of {rest}"
    start, _, word = noun.rpartition(" ")
    if noun in _ALWAYS_PLURAL or word in _ALWAYS_PLURAL:
        return noun
    if word in _IRREGULAR:
        word = _IRREGULAR[word]
    elif word.endswith(("s", "ch", "sh", "x", "zz")):
        word += "es"
    elif word.endswith("y") and len(word) > 2 and word[-2] not in "aeiou":
        word = word[:-1] + "ies"
    else:
        word += "s"
    return f"{start} {word}".strip()
