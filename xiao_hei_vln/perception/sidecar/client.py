"""A Detector that asks the perception sidecar."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import httpx
import numpy as np
from PIL import Image
from pydantic import ValidationError

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH, Detection
from xiao_hei_vln.errors import DetectorError, InputError
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.perception.detectors.inputs import frame_pixels
from xiao_hei_vln.perception.detectors.padded import as_panorama, from_panorama
from xiao_hei_vln.perception.sidecar.protocol import frame_size, from_reply

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class SidecarDetector:
    """Connects on first use, so the sidecar may start later, or restart at any time.

    A sidecar that does not offer to take plain frames is sent each one inside a grey panorama.
    """

    takes_plain_frames = True

    def __init__(
        self, base_url: str, *, score_threshold: float | None = None, timeout: float = 60.0
    ) -> None:
        try:
            url = httpx.URL(base_url.rstrip("/").removesuffix("/v1"))
            if not url.host or (url.port or 0) > 65535:
                raise httpx.InvalidURL("no host, or no such port")
        except httpx.InvalidURL:
            raise InputError(
                "XIAO_HEI_PERCEPTION_BASE_URL should look like http://127.0.0.1:8001"
            ) from None
        self.name = f"the perception sidecar at {url.scheme}://{url.netloc.decode()}"
        self._http = httpx.Client(
            base_url=url,
            timeout=httpx.Timeout(timeout, connect=min(timeout, 5.0)),
            # No idle connection is kept, so none can be stale after a restart.
            limits=httpx.Limits(max_keepalive_connections=0),
            trust_env=url.host not in _LOOPBACK,  # A proxy cannot reach this machine's loopback.
        )
        self._score_threshold = score_threshold
        self._sent: list[str] | None = None
        self._lossless = self._offers_plain = False

    def health(self) -> dict[str, Any]:
        """The sidecar's /healthz reply. Raises DetectorError if there is none."""
        return self._body(self._request("GET", "/healthz", timeout=5.0))

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        asked = {label.strip(): label for label in labels if label.strip()}
        if not asked:
            return []
        names, rgb = list(asked), frame_pixels(image)
        # Until this call succeeds, assume that the sidecar has lost its classes.
        sent, self._sent = self._sent, None
        if sent != names or any("," in name for name in names):
            self._send_classes(names)
        response = self._post(rgb, image, names)
        if response.status_code in (400, 409):  # It may have restarted since the last frame.
            self._send_classes(names)
            response = self._post(rgb, image, names)
        try:
            found = self._read(self._body(response), image)
        except ValueError as error:
            reason = "it lists no valid detections" if isinstance(error, ValidationError) else error
            raise DetectorError(f"{self.name} sent a bad reply: {reason}") from None
        self._sent = names
        return [replace(item, label=asked[item.label]) for item in found if item.label in asked]

    def close(self) -> None:
        self._http.close()

    def _send_classes(self, names: list[str]) -> None:
        response = self._request("POST", "/reload_classes", json={"classes": names})
        self._check(response)
        # With PNG, where the sidecar offers it, its detections equal those of a local detector.
        self._lossless = b'"image_formats"' in response.content and b'"png"' in response.content
        self._offers_plain = bool(re.search(rb'"plain_frames"\s*:\s*true', response.content))

    def _read(self, body: dict[str, Any], image: ImageFrame) -> list[Detection]:
        found = from_reply(body)
        size = frame_size(image) if self._offers_plain else None
        if tuple(body.get("frame_size") or ()) != (size or ()):
            raise ValueError("its frame_size is not that of the picture that it was sent")
        if image.intrinsics and not self._offers_plain:
            return from_panorama(found, image.intrinsics, image.width, image.height)
        return found

    def _post(self, rgb: np.ndarray, image: ImageFrame, names: list[str]) -> httpx.Response:
        stamp, lens = image.header.stamp, image.intrinsics
        form = {"stamp": f"{stamp.sec}.{stamp.nanosec:09d}"}
        if lens and self._offers_plain:
            form["intrinsics"] = lens.model_dump_json()
        elif lens:
            rgb = as_panorama(rgb, lens)
        if any("," in name for name in names):
            form["classes_json"] = json.dumps(names)
        else:
            form["classes"] = ",".join(names)
        if self._score_threshold is not None:
            form["score_threshold"] = str(self._score_threshold)
        file = self._encode(Image.fromarray(rgb), "frame" if "intrinsics" in form else "panorama")
        return self._request("POST", "/detect", data=form, files={"image": file})

    def _encode(self, picture: Image.Image, kind: str) -> tuple[str, bytes, str]:
        is_kept = self._lossless and picture.width == 3 * picture.height and picture.width <= 4096
        if kind == "panorama" and not is_kept:
            picture = picture.resize((PANORAMA_WIDTH, PANORAMA_HEIGHT))
        data = io.BytesIO()
        if self._lossless:
            picture.save(data, "PNG", compress_level=1)
            return f"{kind}.png", data.getvalue(), "image/png"
        picture.save(data, "JPEG", quality=95, subsampling=0)
        return f"{kind}.jpg", data.getvalue(), "image/jpeg"

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            return self._http.request(method, path, **options)
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            raise DetectorError(
                f"{self.name} did not answer in time (XIAO_HEI_PERCEPTION_TIMEOUT)"
            ) from None
        except httpx.HTTPError as error:
            raise DetectorError(
                f"{self.name} cannot be reached ({type(error).__name__}). "
                "Start `xiao-hei serve-perception`, or mend XIAO_HEI_PERCEPTION_BASE_URL"
            ) from None

    def _check(self, response: httpx.Response) -> None:
        if not response.is_success:
            try:
                detail = str(response.json()["detail"])
            except (ValueError, KeyError, TypeError):
                detail = response.reason_phrase
            detail = "".join(c if c.isprintable() else " " for c in detail[:500])
            raise DetectorError(f"{self.name} answered {response.status_code}: {detail}")

    def _body(self, response: httpx.Response) -> dict[str, Any]:
        self._check(response)
        try:
            body = response.json()
        except ValueError:
            body = None
        if not isinstance(body, dict):
            raise DetectorError(f"{self.name} sent a bad reply: it is not a JSON object")
        return body
