"""Serves any Detector over HTTP. It imports neither torch nor a model."""

import json
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel

from xiao_hei_vln.detection import Detection, Detector
from xiao_hei_vln.errors import DetectorError, InputError, require
from xiao_hei_vln.messages import ImageFrame, Intrinsics, Stamp
from xiao_hei_vln.perception.detectors.frames import suppress
from xiao_hei_vln.perception.detectors.inputs import (
    MAX_IMAGE_BYTES,
    check_labels,
    decode_panorama,
    decode_picture,
)
from xiao_hei_vln.perception.sidecar.protocol import SCHEMA_VERSION, to_reply

log = logging.getLogger(__name__)


class _Classes(BaseModel):
    classes: list[str]


def create_app(detector: Detector) -> Any:
    """The FastAPI application. Requests take turns at the detector, and /healthz never waits.

    A detector may also offer `health()`, whose keys go into /healthz, and `detect_with(image,
    labels, score_threshold, iou_threshold)`. Without that, thresholds can only remove detections.
    """
    fastapi = require("fastapi", "sidecar")
    require("python_multipart", "sidecar")
    app = fastapi.FastAPI(title="Xiao Hei perception", docs_url=None, redoc_url=None)
    app.add_middleware(_LimitUploads)
    app.state.classes = None
    turn = threading.Lock()
    takes_plain = bool(getattr(detector, "takes_plain_frames", False))

    def refuse(status: int, error: object) -> Any:
        return fastapi.responses.JSONResponse({"detail": str(error)}, status)

    app.add_exception_handler(InputError, lambda _, error: refuse(400, error))
    app.add_exception_handler(DetectorError, lambda _, error: refuse(503, error))
    app.add_exception_handler(
        fastapi.exceptions.RequestValidationError,
        lambda _, error: refuse(422, _first_problem(error.errors())),
    )

    @app.get("/healthz")
    async def healthz() -> dict[str, Any]:
        plain = {"model_loaded": True, "gpu_available": False, "notes": type(detector).__name__}
        return {**plain, **getattr(detector, "health", dict)(), "schema_version": SCHEMA_VERSION}

    @app.post("/reload_classes")
    async def reload_classes(body: _Classes) -> dict[str, Any]:
        app.state.classes = check_labels(body.classes)
        offers = {"image_formats": ["jpeg", "png"], "plain_frames": takes_plain}
        return {"classes": app.state.classes, **offers}

    @app.post("/detect")
    def detect(
        image: Annotated[bytes, fastapi.File()],
        classes: Annotated[str | None, fastapi.Form()] = None,
        classes_json: Annotated[str | None, fastapi.Form()] = None,
        score_threshold: Annotated[float | None, fastapi.Form(ge=0, le=1)] = None,
        iou_threshold: Annotated[float | None, fastapi.Form(ge=0, le=1)] = None,
        stamp: Annotated[Decimal, fastapi.Form(ge=0, lt=2**32)] = Decimal(0),
        intrinsics: Annotated[str | None, fastapi.Form()] = None,
    ) -> Any:
        if intrinsics and not takes_plain:
            return refuse(400, "this detector takes only panoramas, so send no `intrinsics`")
        frame = _frame(image, intrinsics)
        sec, nanosec = divmod(round(stamp * 10**9), 10**9)
        frame.header.stamp = Stamp(sec=sec, nanosec=nanosec)
        labels = _asked_for(classes, classes_json) or app.state.classes
        if labels is None:
            return refuse(409, "no classes yet: send `classes`, or post to /reload_classes")
        with turn:
            started = time.perf_counter()
            found = _detect(detector, frame, labels, score_threshold, iou_threshold)
            milliseconds = 1000 * (time.perf_counter() - started)
        return to_reply(found, milliseconds, frame)

    return app


def _first_problem(problems: Sequence[Any]) -> str:
    return f"{'.'.join(map(str, problems[0]['loc']))}: {problems[0]['msg']}"


def _frame(image: bytes, intrinsics: str | None) -> ImageFrame:
    if not intrinsics:
        return ImageFrame.from_rgb(decode_panorama(image, "the image"))
    try:
        lens = Intrinsics.model_validate_json(intrinsics)
    except ValueError:
        raise InputError(
            "intrinsics must be a JSON object of the numbers fx, fy, cx and cy, "
            "with fx and fy above 0"
        ) from None
    return ImageFrame.from_rgb(decode_picture(image, "the image"), intrinsics=lens)


def _asked_for(classes: str | None, classes_json: str | None) -> list[str]:
    if not classes_json:
        return check_labels((classes or "").split(","))
    try:
        labels = _Classes(classes=json.loads(classes_json)).classes
    except (ValueError, RecursionError):
        raise InputError("classes_json must be a JSON list of strings") from None
    return check_labels(labels)


def _detect(
    detector: Detector,
    frame: ImageFrame,
    labels: Sequence[str],
    score_threshold: float | None,
    iou_threshold: float | None,
) -> list[Detection]:
    try:
        if hasattr(detector, "detect_with"):
            return detector.detect_with(frame, labels, score_threshold, iou_threshold)
        found = detector.detect(frame, labels)
    except (DetectorError, InputError):
        raise
    except Exception as error:  # A user's own detector may raise anything; it is still an outage.
        log.exception("The detector failed")
        raise DetectorError(f"the detector failed with {type(error).__name__}") from error
    if score_threshold is not None:
        found = [item for item in found if item.score >= score_threshold]
    if iou_threshold is None:
        return found
    return suppress(found, iou_threshold, max(frame.width, frame.height) if frame.intrinsics else 1)


class _LimitUploads:
    """Answers 413 as soon as a request's declared or actual length passes the limit."""

    def __init__(self, app: Any) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        declared = dict(scope.get("headers", ())).get(b"content-length", b"")
        received = 0

        def check(length: int) -> None:
            if length > MAX_IMAGE_BYTES:
                reason = f"the upload is over the limit of {MAX_IMAGE_BYTES // 2**20} MiB"
                raise require("fastapi", "sidecar").HTTPException(413, reason)

        async def counted() -> Any:
            nonlocal received
            check(int(declared) if declared.isdigit() else 0)
            message = await receive()
            received += len(message.get("body", b""))
            check(received)
            return message

        await self.app(scope, counted, send)


def serve(
    detector: Detector,
    host: str = "127.0.0.1",
    port: int = 8001,
    *,
    prepare: Callable[[], None] = lambda: None,
) -> None:
    """Serve until interrupted. It may run on any thread.

    `prepare` runs once the port is open, so /healthz answers while a model loads. If it raises,
    the server stops and the error is raised here.
    """
    uvicorn = require("uvicorn", "sidecar")
    app = create_app(detector)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise InputError(f"cannot listen on {host}:{port}: {reason}") from None
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    failures: list[Exception] = []

    def prepare_or_stop() -> None:
        try:
            prepare()
        except Exception as error:
            failures.append(error)
            server.should_exit = True

    with listener:
        threading.Thread(target=prepare_or_stop, daemon=True).start()
        server.run([listener])
    if failures:
        raise failures[0]
