"""Which topics are the robot's camera, scanner and TF: the profile's, or the only ones that fit."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.robot.profile import RosNames
from xiao_hei_vln.ros.rgbd.convert import encoding_of
from xiao_hei_vln.ros.rgbd.frames import listed
from xiao_hei_vln.ros.rgbd.lens import is_rectified
from xiao_hei_vln.ros.rgbd.transforms import frame_name

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, SCAN = "sensor_msgs/msg/CameraInfo", "sensor_msgs/msg/LaserScan"
TF = "tf2_msgs/msg/TFMessage"
OPTIONAL = ("scan", "tf_static")
_TRANSPORT = re.compile(r"/(compressed|compressedDepth|zstd)$")
_NOTHING = {
    "color": "No colour image is published. Start the camera's driver",
    "depth": "No depth image (16UC1 or 32FC1) is published. Turn depth on in the camera's driver",
    "tf": "No transform is published on TF. Start the robot's odometry",
}


def resolved(name: str, namespace: str) -> str:
    """A name with no leading slash is relative to the namespace."""
    parts = name.split("/") if name.startswith("/") else [*namespace.split("/"), *name.split("/")]
    return "/" + "/".join(filter(None, parts))


def within(names: Collection[str], namespace: str) -> list[str]:
    prefix = resolved("", namespace).rstrip("/") + "/"
    return sorted(name for name in names if resolved(name, "").startswith(prefix))


class Discovery:
    """Finds `topics` by sensor. `problems` says why each of the others was not found.

    Args:
        types: Of each topic that is published.
        sample: Gives a message of a topic, or None if there is none yet.
        verb: What a topic that exists is: published or recorded.
    """

    def __init__(
        self,
        types: Mapping[str, str],
        sample: Callable[[str], Any],
        names: RosNames,
        verb: str = "published",
    ) -> None:
        self._types, self._sample, self._names, self._verb = types, sample, names, verb
        self.topics: dict[str, str] = {}
        self.problems: dict[str, str] = {}
        self._find("color", lambda: self._image("color"))
        self._find("depth", lambda: self._image("depth"))
        self._find("color_info", lambda: self._info("color"))
        self._find("depth_info", lambda: self._info("depth"))
        self._find("tf", lambda: self._tf("tf"))
        self._find("tf_static", lambda: self._tf("tf_static"))
        self._find("scan", self._scan)

    def _find(self, sensor: str, search: Callable[[], str | None]) -> None:
        try:
            if topic := search():
                self.topics[sensor] = topic
        except InputError as error:
            self.problems[sensor] = str(error)

    def _of_type(self, *kinds: str) -> list[str]:
        return sorted(topic for topic, kind in self._types.items() if kind in kinds)

    def _given(self, sensor: str, fitting: list[str]) -> str | None:
        if not (name := getattr(self._names, f"{sensor}_topic")):
            return None
        name = resolved(name, self._names.namespace)
        for spelling in (name, name[1:], f"{name}/compressedDepth" * (sensor == "depth")):
            if spelling in fitting:
                return spelling
        if f"{name}/compressed" in fitting:
            return f"{name}/compressed"
        others = f"Set it to one of: {listed(fitting)}" if fitting else "Nor is any other"
        raise InputError(f"ros.{sensor}_topic: {name} is not {self._verb} with that type. {others}")

    def _only(self, sensor: str, candidates: list[str]) -> str | None:
        if len(candidates) > 1:
            raise InputError(
                f"Several topics fit. Set ros.{sensor}_topic in the robot's profile to one of: "
                + listed(candidates)
            )
        if not candidates and sensor not in OPTIONAL:
            text = _NOTHING[sensor].replace("published", self._verb)
            where = f" (looked in {self._names.namespace})" if self._names.namespace else ""
            raise InputError(text.replace(". ", f"{where}. ", 1))
        return next(iter(candidates), None)

    def _image(self, sensor: str) -> str | None:
        images = self._of_type(IMAGE, COMPRESSED)
        if topic := self._given(sensor, images):
            if (message := self._sample(topic)) is None:
                raise InputError(f"{topic} has sent no image")
            if _is_depth(topic, message, named=True) != (sensor == "depth"):
                raise InputError(f"ros.{sensor}_topic: {topic} holds {encoding_of(message)} images")
            return topic
        # image_transport offers each picture in several ways. Only one of them is asked for.
        plain = [t for t in images if _source(t) == t or _source(t) not in images]
        samples = {topic: self._sample(topic) for topic in within(plain, self._names.namespace)}
        found = [
            topic
            for topic, message in samples.items()
            if message is not None
            and len(message.data)
            and _is_depth(topic, message) == (sensor == "depth")
        ]
        if not found and (silent := [t for t, message in samples.items() if message is None]):
            raise InputError(f"No image has arrived on {listed(silent)}")
        if sensor == "depth":
            found = _prefer(found, lambda topic: not topic.endswith("/compressed"))
            found = _prefer(found, lambda topic: "depth" in topic)  # and not a confidence map
            found = _prefer(found, lambda topic: "aligned_depth_to_color" in topic)
        else:
            found = _prefer(
                found, lambda t: not encoding_of(samples[t]).startswith(("mono", "8uc1"))
            )
        found = _prefer(found, lambda topic: _beside(topic) in self._types)
        if len({_beside(topic) for topic in found}) == 1:  # one camera, before and after image_proc
            found = _prefer(found, is_rectified)
        return self._only(sensor, found)

    def _info(self, camera: str) -> str | None:
        if camera not in self.topics:
            return None
        infos, topic = self._of_type(CAMERA_INFO), self.topics[camera]
        if given := self._given(f"{camera}_info", infos):
            return given
        image = self._sample(topic)
        frame = frame_name(image.header.frame_id)
        samples = {t: info for t in infos if (info := self._sample(t)) is not None}
        found = [t for t, info in samples.items() if frame_name(info.header.frame_id) == frame]
        for name in (f"{_source(topic)}/camera_info", _beside(topic)):
            if name in found or (name in infos and not found):
                return name
        if not found:
            choices = f", or set ros.{camera}_info_topic to one of: {listed(infos)}" * bool(infos)
            raise InputError(
                f"No CameraInfo is {self._verb} for {topic}. "
                f"It belongs on {_beside(topic)}{choices}"
            )
        found = _prefer(found, lambda t: samples[t].width == getattr(image, "width", None))
        found = _prefer(found, lambda t: ("depth" in t) == (camera == "depth"))
        alike = len({(*samples[t].k, *samples[t].d) for t in found}) == 1
        return self._only(f"{camera}_info", found[:1] if alike else found)

    def _tf(self, sensor: str) -> str | None:
        every = self._of_type(TF)
        if given := self._given(sensor, every):
            return given
        found = [topic for topic in every if ("static" in topic) == (sensor == "tf_static")]
        # A namespaced robot may keep its TF to itself, or share /tf.
        home = self._names.namespace or self.topics.get("color", "")
        parts = resolved("", home).split("/")
        for depth in range(len(parts), 0, -1):
            if (name := "/".join([*parts[:depth], sensor])) in found:
                return name
        return self._only(sensor, within(found, self._names.namespace))

    def _scan(self) -> str | None:
        if self._names.scan_topic == "":
            return None
        scans, namespace = self._of_type(SCAN), self._names.namespace
        found = _prefer(within(scans, namespace), lambda t: t == resolved("scan", namespace))
        return self._given("scan", scans) or self._only("scan", found)


def _is_depth(topic: str, message: Any, *, named: bool = False) -> bool:
    """Infrared and grey pictures may have 16 bits too, so for those the name decides."""
    encoding = encoding_of(message)
    if encoding in ("mono16", "png", ""):
        return "depth" in topic.lower() or (named and encoding == "mono16")
    return encoding in ("16uc1", "32fc1")


def _source(topic: str) -> str:
    return _TRANSPORT.sub("", topic)


def _beside(topic: str) -> str:
    return _source(topic).rpartition("/")[0] + "/camera_info"


def _prefer(topics: list[str], is_better: Callable[[str], bool]) -> list[str]:
    return [topic for topic in topics if is_better(topic)] or topics
