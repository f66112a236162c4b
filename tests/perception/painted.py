"""Panoramas of coloured patches, and a model that finds them in the pixels that it is shown."""

import numpy as np
from scipy import ndimage

from xiao_hei_vln.perception.detectors.box_model import Proposals

RED, GREEN, BLUE = range(3)


def paint(*patches):
    """Each patch is a channel and x1, y1, x2, y2."""
    panorama = np.zeros((640, 1920, 3), np.uint8)
    for channel, (x1, y1, x2, y2) in patches:
        panorama[y1:y2, np.arange(x1, x2) % 1920, channel] = 255
    return panorama


class PatchModel:
    """`meanings` gives each channel's score by phrase. Like a real model, it doubts the small."""

    size = frame_size = 128
    stride = 16
    threshold = faintest = 0.2

    def __init__(self, meanings):
        self.meanings = meanings
        self.pictures = 0

    def predict(self, pictures, phrases):
        self.pictures += len(pictures)
        return [self._find(picture, phrases) for picture in pictures]

    def predict_frame(self, picture, phrases):
        assert max(picture.shape) == self.frame_size and min(picture.shape[:2]) % self.stride == 0
        return self.predict([picture], phrases)[0]

    def _find(self, picture, phrases):
        boxes, scores = [], []
        for channel, meaning in self.meanings.items():
            for rows, columns in ndimage.find_objects(
                ndimage.label(picture[..., channel] > 140)[0]
            ):
                boxes.append([columns.start, rows.start, columns.stop, rows.stop])
                clarity = min(1, (rows.stop - rows.start) / 10) ** 2
                scores.append([clarity * meaning.get(phrase, 0.0) for phrase in phrases])
        relative = np.reshape(boxes, (-1, 4)) / (picture.shape[1::-1] * 2)
        return Proposals(relative, np.reshape(scores, (-1, len(phrases))))
