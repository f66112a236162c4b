"""The unit of a request for boxes, and how one that is too large is split."""

from __future__ import annotations

from dataclasses import dataclass, replace

from xiao_hei_vln.models.detection.box_replies import ONE_LIST, SCALE, Convention
from xiao_hei_vln.models.detection.frame_picture import FramePicture
from xiao_hei_vln.perception.mosaic import Mosaic

Picture = Mosaic | FramePicture


@dataclass(frozen=True)
class Job:
    """One request: what to show, the labels to find, and how boxes are to be written."""

    convention: Convention
    shown: Picture
    labels: list[str]
    is_retry: bool = False

    @property
    def pictures(self) -> dict[str, Picture]:
        """Each picture, by the name of the list that is to hold its boxes."""
        shown = self.shown
        if self.convention.apart and isinstance(shown, Mosaic) and len(shown.headings) > 1:
            return dict(zip(shown.headings, shown.singles(), strict=True))
        return dict.fromkeys(ONE_LIST, shown)

    @property
    def scale(self) -> int:
        """The coordinate of a picture's far edge."""
        if not self.convention.pixels:
            return SCALE
        shown = self.shown
        return shown.tile * shown.columns if isinstance(shown, Mosaic) else shown.edge

    @property
    def layout(self) -> list[str]:
        """What the model must be told about the pictures, if anything."""
        if isinstance(self.shown, FramePicture):
            padding = "The grey strip along one side holds nothing, but counts in the coordinates."
            return [padding] * self.shown.is_padded
        if len(self.pictures) > 1:
            return ["Each view is a picture, in that order. List its boxes under its name."]
        if len(self.shown.headings) > 1:
            return ["White lines part the views. Search each, and keep each box within one."]
        return []

    def parts(self) -> list[Job]:
        """Smaller requests for the same boxes. None, if it is one label in one view."""
        shown, convention = self.shown, self.convention
        if isinstance(shown, FramePicture) or len(shown.headings) == 1:
            halves = [self.labels[0::2], self.labels[1::2]] if len(self.labels) > 1 else []
            return [replace(self, labels=labels) for labels in halves]
        if convention.square and not convention.apart:  # two views would make no square
            views = replace(shown, tile=shown.tile * shown.columns).singles()
            return [replace(self, shown=view) for view in views]
        return [replace(self, shown=half) for half in shown.halves()]
