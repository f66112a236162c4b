"""A model's word on a colour or a relation, as one more measurement beside geometry's."""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.grounding.spatial.layout import Layout, Rows

_ODDS = 60.0  # the likelihood ratio of a verdict
_SURE = 0.95  # no measured fit counts as surer than this
_UNNAMED = 0.4  # for a word that only a model can judge, of an object that it has passed over


def weighed(scene: Layout, rows: Rows, words: str, fits: np.ndarray) -> np.ndarray:
    """The rows' fits to the words, updated by Bayes' rule where there is a verdict."""
    said = _verdicts(scene, rows, words)
    if not said.any():
        return fits
    prior = np.minimum(fits, _SURE)
    odds = prior / (1 - prior) * _ODDS**said
    return np.where(said == 0, fits, odds / (1 + odds))


def weighed_adjective(
    scene: Layout, rows: Rows, word: str, fits: np.ndarray, measured: bool
) -> tuple[np.ndarray, bool]:
    """The fits, and whether the word has now been judged."""
    said = _verdicts(scene, rows, word)
    if not measured and (said > 0).any():
        fits = np.full(len(rows), _UNNAMED)
    return weighed(scene, rows, word, fits), measured or bool(said.any())


def _verdicts(scene: Layout, rows: Rows, words: str) -> np.ndarray:
    """1 where they hold, -1 where they fail, and 0 where nothing was said."""
    said = (scene.objects[row].verdicts.get(words) for row in rows)
    return np.array([0 if holds is None else 2 * holds - 1 for holds in said])
