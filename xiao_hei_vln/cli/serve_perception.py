"""`xiao-hei serve-perception`: the configured detector as an HTTP sidecar."""

from __future__ import annotations

from typing import Annotated

import typer
from typer import Option

from xiao_hei_vln.cli.detect import MaskModel, Model, Threshold


def command(
    host: Annotated[str, Option(help="Where to listen. It has no authentication.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8001,
    model: Model = None,
    mask_model: MaskModel = None,
    threshold: Threshold = None,
) -> None:
    """Serve a local detector, or a VLM's boxes, to the node over HTTP."""
    from xiao_hei_vln.models.detection.factory import build_detector, detector_kind
    from xiao_hei_vln.perception.sidecar.server import serve
    from xiao_hei_vln.settings import load_settings

    settings = load_settings(
        detector="local" if model or mask_model else None,
        perception_model=model,
        perception_mask_model=mask_model,
        perception_score_threshold=threshold,
    )
    if detector_kind(settings) == "sidecar":  # A .env shared with the node points at this server.
        settings = settings.model_copy(update={"detector": "local"})
    detector = build_detector(settings)

    def prepare() -> None:
        getattr(detector, "load", lambda: None)()
        name = getattr(detector, "name", "the detector")
        typer.echo(f"Serving {name} on http://{host}:{port}", err=True)

    serve(detector, host, port, prepare=prepare)
