"""The detector that runs in this process."""

from __future__ import annotations

import contextlib
import importlib
import logging
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import DetectorError, InputError
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.perception.detectors import loading
from xiao_hei_vln.perception.detectors.box_model import BoxModel, Runtime
from xiao_hei_vln.perception.detectors.inputs import check_labels, frame_pixels
from xiao_hei_vln.perception.detectors.panoramic import (
    CPU_SECOND_LOOKS,
    SECOND_LOOKS,
    find_objects,
)
from xiao_hei_vln.perception.detectors.plain import find_in_frame

if TYPE_CHECKING:
    from xiao_hei_vln.perception.detectors.sam import Sam

log = logging.getLogger(__name__)

RETRY_SECONDS = 30.0


class LocalDetector:
    """An open-vocabulary model, and optionally SAM 2.1, chosen by name or folder.

    Making one loads nothing. `start` loads in the background and `load` waits for the models, as
    does the first `detect`. It is safe to share between threads.
    """

    takes_plain_frames = True

    def __init__(
        self,
        model: str | None = None,
        mask_model: str | None = None,
        *,
        score_threshold: float | None = None,
        use_gpu: bool = True,
        cache_dir: Path | None = None,
    ) -> None:
        self._use_gpu = use_gpu
        self._name, self._mask_name = model, mask_model
        self._score_threshold = score_threshold
        self._cache_dir = cache_dir
        self._lock = threading.Lock()
        self._runtime: Runtime | None = None
        self._models: tuple[BoxModel, Sam | None] | None = None
        self._failure: tuple[float, str] | None = None

    @property
    def name(self) -> str:
        return " with ".join(filter(None, [self._name or "the default detector", self._mask_name]))

    @property
    def believable_score(self) -> float:
        """The score from which one box counts alone. The object map also weighs fainter ones."""
        if self._score_threshold is not None:
            return self._score_threshold
        with self._lock:
            return self._loaded()[0].threshold

    @property
    def _has_gpu(self) -> bool:
        return self._runtime is not None and self._runtime.device != "cpu"

    def start(self) -> None:
        """Load in the background. A failure is logged, and raised by the next `detect`."""
        # Here, since scipy raises in any thread that calls it while torch is half imported.
        with contextlib.suppress(Exception):  # the load says what is wrong with it
            importlib.import_module("torch")

        def load() -> None:
            try:
                self.load()
            except InputError as error:
                log.info("%s", error)

        threading.Thread(target=load, name="detector-load", daemon=True).start()

    def load(self) -> None:
        """Wait until the models are ready. Raises InputError that says what to set."""
        with self._lock:
            self._loaded()

    def health(self) -> dict[str, Any]:
        """The state, as /healthz gives it. It never waits."""
        runtime, failure = self._runtime, self._failure
        if self._models and runtime:
            notes = f"{self.name} on {runtime.device}"
        else:
            notes = failure[1] if failure else f"loading {self.name}"
        return {
            "model_loaded": self._models is not None,
            "gpu_available": self._has_gpu,
            "notes": notes,
        }

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        return self.detect_with(image, labels, None, None)

    def detect_with(
        self,
        image: ImageFrame,
        labels: Sequence[str],
        score_threshold: float | None,
        iou_threshold: float | None,
    ) -> list[Detection]:
        """`detect` with this call's own thresholds. None keeps the usual one."""
        if score_threshold is None:
            score_threshold = self._score_threshold
        try:
            labels = check_labels(labels)
            if not labels:
                return []
            rgb = frame_pixels(image).copy()
            with self._lock:
                model, sam = self._loaded()
                if image.intrinsics:
                    found = find_in_frame(model, rgb, labels, score_threshold, iou_threshold)
                    return sam.add_frame_masks(rgb, found) if sam else found
                looks = SECOND_LOOKS if self._has_gpu else CPU_SECOND_LOOKS
                found = find_objects(model, rgb, labels, score_threshold, iou_threshold, looks)
                return sam.add_masks(rgb, found) if sam else found
        except InputError as error:
            raise DetectorError(str(error)) from error
        except (RuntimeError, ValueError, MemoryError) as error:  # A full GPU, or a bad frame.
            raise DetectorError(f"{self.name} could not look: {str(error)[:300]}") from error

    def _loaded(self) -> tuple[BoxModel, Sam | None]:
        if self._models:
            return self._models
        # A download may work later, but must not be tried again on every frame.
        if self._failure and time.monotonic() - self._failure[0] < RETRY_SECONDS:
            raise InputError(self._failure[1])
        try:
            self._runtime = runtime = Runtime.best() if self._use_gpu else Runtime.cpu()
            self._name = self._name or loading.default_model(runtime)
            model = loading.load_box_model(self._name, runtime, self._cache_dir)
            sam = loading.load_mask_model(self._mask_name, runtime) if self._mask_name else None
        except InputError as error:
            self._failure = time.monotonic(), str(error)
            raise
        self._models = model, sam
        return self._models
