"""A line without its courtesies, with indirect questions made direct and pronouns spelt out."""

from __future__ import annotations

import re
from typing import NamedTuple

from xiao_hei_vln.conversation.requests import COMPARATIVES, Focus
from xiao_hei_vln.language.lexicon import is_known
from xiao_hei_vln.language.lexicon.inflect import plural, singular
from xiao_hei_vln.language.lexicon.nouns import items

PREPOSITION = (
    r"(?:on top of|on|in front of|inside|in|at|under(?:neath)?|below|beneath|above|over|near(?:by)?"
    r"|next to|beside|by|close to|behind|between|opposite|around|against|across from"
    r"|(?:to the )?(?:left|right) of|within|closest to|nearest(?: to)?)"
)
_OPENER = re.compile(
    r"^(?:(?:(?:hi|hey|hello) there|good (?:morning|afternoon|evening)|excuse me|"
    r"ok(?:ay)?|alright|all right|right(?=,)|so|now|then|well|also|next(?=,)|hey|hi|hello"
    r"|robot"
    r"|xiao hei|please|great|good|cool|nice|perfect|fine|thanks|thank you|got it|hmm+|um+|oh|sorry"
    r"|actually|just|quick question|one more thing|by the way|btw|finally|first(?=,)|yes|yeah"
    r"|and(?= (?:what|how|is|are|where|which|do|does|can|go|now|then)\b)"
    r"|(?:can|could|would|will) you(?! (?:see|spot|do)\b)(?: mind)?|you can(?= stop)|i(?:'d"
    r"| would)(?: also| just)? (?:like"
    r"|love) (?:you )?to"
    r"|i (?:want|need) (?:you )?to|go ahead and|try to|let's|go (?:and )?(?=check|see|count|find)"
    r"|remember(?= wh| how)"
    r"|do you (?:know|remember)|tell me|let me know|remind me|find out|know(?= (?:how|wh|if))"
    r"|i wonder|any idea|(?:check|see|look)(?= (?:if|whether|how|what|where|which)\b))"
    r"(?:\b|(?<= ))[\s,.!:;-]*)+"
)
_CLOSER = re.compile(
    r"(?:[\s,]+(?:please|for me|thanks|thank you|again|exactly|roughly|approximately|right now|now"
    r"|then|anyway|currently|at the moment|in total|altogether|though|instead|too"
    r"|would you say|do you think|by any chance|(?<=there )next))*[\s?.!]*$"
)
_SHORTHAND = {"u": "you", "r": "are", "ur": "your", "pls": "please", "plz": "please", "teh": "the"}
_SHORTHAND |= {"thx": "thanks", "lol": "", "kindly": "please", "ya": "you", "wat": "what"}
_SHORTHAND |= {"em": "them", "'em": "them", "nah": "no", "ot": "to", "k": "ok"}
_KEY_WORDS = items("""how, many, what, where, which, there, color, colour, find, count, stop,
    please, drive, over, room""")
_REAL_WORDS = ("three", "man", "may", "were", "fin", "dive", "cont", "sop", "pleas")
_BUILDING = (
    r"(?:the|this|my|our) (?:whole |entire )?(?:flat|apartment|house|home|building|place|property)"
)
_SPELLINGS = [
    (r"\bcolour", "color"),
    (r"\b(what|where|how|there|it|that|who|here)'?s\b(?<!\bits)", r"\1 is"),
    (r"\b(color|room|tall|high|big|long|wide|far)'s\b", r"\1 is"),
    (rf"\b({'|'.join(COMPARATIVES)}) then\b", r"\1 than"),
    (r"^(?:going |getting )?back to (?=[^,]+, (?:wh|how|is))", ""),
    (r"\bthey'?re\b", "they are"),
    (r"^were(?= (?:did|is|are)\b)", "where"),
    (r",? *\b(?:um+|uh+|like(?=,))\b,?", ""),
    (r"\b(the|a),? \1\b", r"\1"),
    (r"(?:(?<=s )|(?<=\bi )|(?<=been )|(?<=thing ))left (?=(?:on|in|my|the|an?|it)\b)", ""),
    (rf"\b(?:in|across|around|throughout) {_BUILDING}\b", ""),
    (
        r",? (?:in |counting )?(?:all (?:the )?rooms|every room)"
        r"(?: included|(?: put)? together)?\b",
        "",
    ),
    (rf"\bdoes {_BUILDING} have\b", "do we have"),
]
_REQUEST = re.compile(
    r"(?:how|wh(?:at|ere|ich)\w*|is|are|do|does|did|have|any\w*|count|find|go|drive|head|stop)\b"
)
_QUESTIONS = ("is ", "are ", "how ", "where ", "what ")
_REWRITES = [
    (r"\b(?:my|our)\b", "the"),
    (r"^(?:show me|point out) (?=where)", ""),
    (
        r"^there (is|are) (.+?),? (?:right|is there|are there|isn't there|aren't there)$",
        r"\1 there \2",
    ),
    (r"^(the [\w ]+?)'s (?=.+, (?:right|correct|isn't it)$)", r"\1 is "),
    (r"^(.+?) (is|are) (.+), (?:right|correct|isn't it|aren't they)$", r"\2 \1 \3"),
    (r"^(is|are) (the .+?|it|they) (?:still )?(?:there|here|around)$", r"\1 there \2"),
    (r"^what (?:does|do) (.+) have (on|in|under) (?:it|them)$", r"what is \2 \1"),
    (r"^what is (the .+?|it) (next to|near|beside|close to)$", r"what is \2 \1"),
    (r"^how close (?:is|are) (.+?) to (.+)", r"how far is \1 from \2"),
    (r"^(?:what is the distance|how far is it) between (.+?) and (.+)", r"how far is \1 from \2"),
    (r"^how far apart are (.+?) and (.+)", r"how far is \1 from \2"),
    (r"^what (?:has been|have you|was) (?:left|put|placed) ", "what is "),
    (r"^(?:the )?([\w ]+?)(?:'s)? (?:location|position|whereabouts)$", r"where is the \1"),
    (r"^(?:driving|going|heading|moving|come)(?: back| over)* (?=to |there$)", "go "),
    (r"^describe (?=the |it$)", "find "),
    (
        r"^(wh(?:at|ich) (?:color|size|room)|how (?!many)\w+|where) ((?:the|my|that|this|it"
        r"|they)\b.*) (is|are|was)$",
        r"\1 \3 \2",
    ),
    (r"\b(go|drive|head|move|walk|get|come)(?: back| over)* there(?=$| and )", r"\1 to it"),
]
# "With a lamp on it" has its own antecedent.
_OWN_ANTECEDENT = re.compile(rf"\b(?:with(?:out)?|ha(?:s|ve|ving))\b.* {PREPOSITION} $")
_PRONOUN = re.compile(
    r"\b(?:(?P<many>(?:these|those) ones|them|they|(?:these|those)(?=$| (?:are|is|have|all|"
    rf"{PREPOSITION})\b| \w+$(?<!s)))|(?P<one>(?:that|this|the same) (?:one|thing|object)|it"
    rf"|(?<!\w)that(?=$)|(?<=^is )(?:that|this)(?= (?:an? |{PREPOSITION} )| \w+$)))\b"
)


class Spelt(NamedTuple):
    """`refers`: the focus's noun in `text` stands for the very objects in focus."""

    text: str
    refers: bool = False
    dangles: bool = False


def normal(line: str) -> str:
    """In lower case, with shorthand and contractions written out and key words spelt rightly."""
    text = re.sub(r"[^\w\s.,;:!?'()&#\u2013\u2014-]", "", line.lower().replace("\u2019", "'"))
    text = re.sub(r"[a-z']+", lambda word: _written_out(word[0]), text)
    for pattern, replacement in _SPELLINGS:
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split())


def plain(line: str) -> str:
    """Without its courtesies, so it is empty if the line was all courtesy."""
    text = _without_preamble(_bare(normal(line)))
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


def _written_out(word: str) -> str:
    if word in _SHORTHAND or word in _REAL_WORDS or is_known(singular(word)):
        return _SHORTHAND.get(word, word)
    # A letter is held down, or two are swapped, or one is missing.
    slips = {re.sub(r"(.)\1+", r"\1", word)}
    slips |= {f"{word[:i]}{word[i + 1]}{word[i]}{word[i + 2 :]}" for i in range(len(word) - 1)}
    for key in _KEY_WORDS:
        lacks_one = word in (key[:i] + key[i + 1 :] for i in range(1, len(key)))
        if key in slips or (lacks_one and len(word) > 2):
            return key
    return word


def _bare(text: str) -> str:
    return _CLOSER.sub("", _OPENER.sub("", text))


def _without_preamble(text: str) -> str:
    """Drop leading remarks that name no object, as in "Lovely. Where is the cup?"."""
    while remark := re.match(r"([^.!?,;:]+)[.!?,;:]+ +(.+)", text):
        first, rest = remark[1], _bare(remark[2])
        names_one = any(is_known(singular(word)) for word in re.findall(r"[a-z]+", first))
        is_correction = re.match(r"no\b|not\b|nope|wrong", first)
        stands_alone = remark[0][len(first)] in ".!" and rest.startswith(_QUESTIONS)
        names_one &= not stands_alone or bool(_PRONOUN.search(rest))
        if not rest or names_one or is_correction or _REQUEST.match(first):
            break
        text = rest
    return text


def spelt_out(text: str, focus: Focus | None) -> Spelt:
    """With the noun in focus for "it", "them" and "the red one"."""
    pronouns = [m for m in _PRONOUN.finditer(text) if not _OWN_ANTECEDENT.search(text[: m.start()])]
    # In "find the lamp and go to it" the line itself says what is meant.
    pronouns = [
        m
        for m in pronouns
        if not re.search(r"\bthe \w.*(?:\band\b|\bthen\b|[,.;])", text[: m.start()])
    ]
    one = re.search(
        r"(?:^which|\b(?:the|an?|any|how many)(?: \w+){1,2}?|^how many|^is there(?: another)?"
        r"|\bthe) (ones?)\b(?! of)",
        text,
    )
    one = None if one and re.search(r"\bthe \w+.*(?:\bis\b|[,.;])", text[: one.start()]) else one
    if focus is None:
        return Spelt(text, dangles=bool(pronouns or one))
    single, several = focus.noun, plural(focus.noun)
    if pronouns:
        found = pronouns[0]
        noun = several if found["many"] else single
        return Spelt(f"{text[: found.start()]}the {noun}{text[found.end() :]}", refers=True)
    if one:
        noun = several if one[1] == "ones" else single
        return Spelt(f"{text[: one.start(1)]}{noun}{text[one.end(1) :]}", len(focus.ids) > 1)
    if re.match(r"how many (?:are|is|have) (?!there$)|which (?:is|has) ", text):
        words = text.split(" ", 2 if text.startswith("how") else 1)
        noun = several if text.startswith("how") else single
        return Spelt(" ".join([*words[:-1], noun, words[-1]]), refers=True)
    if re.fullmatch(r"how many(?: are there)?", text):
        return Spelt(f"how many {several} are there")
    pointed, count = re.subn(
        rf"\b(?:that|this|those|these)(?= (?:{re.escape(single)}|{re.escape(several)})\b)",
        "the",
        text,
    )
    return Spelt(pointed, refers=bool(count))
