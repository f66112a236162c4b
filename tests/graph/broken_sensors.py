"""The ways in which a sensor dies, as edits to the simulator's snapshots."""

from xiao_hei_vln.messages import Header, ImageFrame

FIELDS = {
    "pose": ("pose",),
    "terrain": ("terrain_local", "terrain_ext"),
    "lidar": ("registered_scan",),
    "camera": ("image", "image_pose"),
}
DELAY_TICKS = 16


class BrokenSensor:
    """Pass every snapshot through `show`. While it is broken, the mode says what comes:

    silent: nothing. repeated: the last message. frozen: its content, with fresh stamps.
    old: what was sensed 8 s before. future: the last message, stamped an hour ahead.
    backwards: the last message, with stamps that run backwards. black: black images.
    """

    def __init__(self, sensor, mode):
        self.fields, self.mode = FIELDS[sensor], mode
        self._sensed, self._last_good = [], None

    def show(self, snapshot, *, broken):
        self._sensed = [*self._sensed[-DELAY_TICKS:], snapshot]
        if not broken or self._last_good is None:
            self._last_good = snapshot
        if not broken:
            return snapshot
        return snapshot.model_copy(
            update={name: self._message(name, snapshot) for name in self.fields}
        )

    def _message(self, name, snapshot):
        true, last = getattr(snapshot, name), getattr(self._last_good, name)
        if self.mode == "silent" or true is None or last is None:
            return None
        if self.mode == "repeated":
            return last
        if self.mode == "old":
            return getattr(self._sensed[0], name)
        if name == "image_pose":
            return true
        if self.mode == "black":
            size = {"width": true.width, "height": true.height, "step": true.step}
            return ImageFrame(header=true.header, data=bytes(true.step * true.height), **size)
        stamp = {
            "frozen": true.header.seconds,
            "future": last.header.seconds + 3600,
            "backwards": 2 * last.header.seconds - true.header.seconds - 0.01,
        }[self.mode]
        return last.model_copy(update={"header": Header.at(stamp, last.header.frame_id)})
