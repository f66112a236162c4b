"""`xiao-hei detect`: the configured detector on one panorama or photograph."""

from __future__ import annotations

import csv
import io
import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.outputs import write_output

if TYPE_CHECKING:
    from PIL.Image import Image

    from xiao_hei_vln.detection import Detector
    from xiao_hei_vln.messages import ImageFrame

_COMMENT = "Drawn by xiao-hei detect"
# A photograph's, as a share of its longer side: 70 degrees. Boxes in pixels hardly depend on it.
_FOCAL_LENGTH = 0.71

Model = Annotated[str | None, Option(help="A detector's name or folder, or YOLO-World weights.")]
MaskModel = Annotated[str | None, Option(help="A SAM 2.1 model's name or folder, for masks.")]
Threshold = Annotated[float | None, Option(min=0, max=1, help="The least score to report.")]


def ready_detector(model: str | None, mask_model: str | None, threshold: float | None) -> Detector:
    """The detector of the settings and these flags, loaded. Naming a model makes it a local one."""
    from xiao_hei_vln.models.detection.factory import build_detector
    from xiao_hei_vln.settings import load_settings

    detector = build_detector(
        load_settings(
            detector="local" if model or mask_model else None,
            perception_model=model,
            perception_mask_model=mask_model,
            perception_score_threshold=threshold,
        )
    )
    getattr(detector, "load", lambda: None)()
    return detector


def command(
    image: Annotated[Path, Argument(help="A 360 degree panorama, or see --plain. PNG or JPEG.")],
    labels: Annotated[
        list[str], Option(help='What to find: chair,coffee table,"a name, with a comma".')
    ],
    out: Annotated[
        Path | None,
        Option(help="The annotated picture. By default NAME.detections.png here, unless --json."),
    ] = None,
    plain: Annotated[bool, Option("--plain", help="It is an ordinary camera's picture.")] = False,
    model: Model = None,
    mask_model: MaskModel = None,
    threshold: Threshold = None,
    as_json: Annotated[bool, Option("--json", help="Print the sidecar's /detect reply.")] = False,
) -> None:
    """Find the named objects in one picture, and draw them on it."""
    from xiao_hei_vln.perception.detectors.inputs import check_labels
    from xiao_hei_vln.perception.detectors.overlay import annotate
    from xiao_hei_vln.perception.sidecar.protocol import to_reply

    rows = csv.reader((" ".join(text.split()) for text in labels), skipinitialspace=True)
    names = check_labels(name for row in rows for name in row)
    if not names:
        raise InputError("--labels names nothing; try --labels chair,table")
    frame = _read(image, plain)
    out = out or (None if as_json else Path(f"{image.stem}.detections.png"))
    if out and (out.suffix.lower() not in (".png", ".jpg", ".jpeg") or out.is_dir()):
        raise InputError(f"--out {out}: should be a .png or .jpg file")
    if out and out.exists() and out.samefile(image):
        raise InputError(f"--out {out}: would overwrite the picture")

    detector = ready_detector(model, mask_model, threshold)
    started = time.perf_counter()
    reported = detector.detect(frame, names)
    milliseconds = 1000 * (time.perf_counter() - started)
    least = getattr(detector, "believable_score", 0.0)
    found = [item for item in reported if item.score >= least]

    if as_json:
        typer.echo(json.dumps(to_reply(reported, milliseconds, frame)))
    else:
        for item in found:
            box = " ".join(f"{value:4.0f}" for value in item.bbox_xyxy)
            typer.echo(f"{item.score:.2f}  {box}  {item.label}")
        typer.echo(f"{len(found)} found in {milliseconds / 1000:.1f} s.")
        if faint := len(reported) - len(found):
            typer.echo(f"The object map would also weigh {faint} under {least:g}; see --json.")
    if out:
        write_output(out, _encoded(annotate(frame.rgb(), found, plain), out), _COMMENT.encode())
        typer.echo(f"Picture: {out}", err=as_json)


def _read(path: Path, plain: bool) -> ImageFrame:
    from xiao_hei_vln.messages import ImageFrame, Intrinsics
    from xiao_hei_vln.perception.detectors.inputs import read_panorama, read_picture
    from xiao_hei_vln.perception.seam import NotPanorama

    if plain:
        rgb = read_picture(path)
        height, width = rgb.shape[:2]
        focal = _FOCAL_LENGTH * max(width, height)
        lens = Intrinsics(fx=focal, fy=focal, cx=(width - 1) / 2, cy=(height - 1) / 2)
        return ImageFrame.from_rgb(rgb, intrinsics=lens)
    try:
        return ImageFrame.from_rgb(read_panorama(path))
    except NotPanorama as error:
        raise InputError(f"{error}. For an ordinary photograph, add --plain") from None


def _encoded(picture: Image, out: Path) -> bytes:
    """PNG or JPEG, with the comment by which the next run knows that it may replace the file."""
    from PIL.PngImagePlugin import PngInfo

    buffer, info = io.BytesIO(), PngInfo()
    info.add_text("Comment", _COMMENT)
    kind = "PNG" if out.suffix.lower() == ".png" else "JPEG"
    picture.save(buffer, kind, pnginfo=info, comment=_COMMENT)
    return buffer.getvalue()
