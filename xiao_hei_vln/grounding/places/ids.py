"""Ids for places. They are negative, and stay the same from one solution to the next."""

START_ID = -2  # -1 is the answer's "no object"


def spot_id(index: int) -> int:
    """For the route's step or keep-out with that index."""
    return -3 - index


def unnamed_room_id(space: int) -> int:
    return -100 - 3 * abs(space)


def named_room_id(landmark_id: int) -> int:
    return -101 - 3 * landmark_id


def margin_id(object_id: int) -> int:
    """For the floor within a stated distance of that object."""
    return -102 - 3 * object_id
