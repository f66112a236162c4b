"""The Dockerfile that the organisers build, which starts from the image that the team has pushed.

They build from a public repository, which has no key, no local model and no compiled kernels.
"""

from __future__ import annotations

import re

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.ros.kit.bake import Baked
from xiao_hei_vln.ros.kit.choices import Record

FULL_DOCKERFILE = "docker/Dockerfile.full"
_IMAGE = re.compile(
    r"([\w.-]+:\d+/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*"
    r"(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?",
    re.ASCII,
)
# The steps of the full Dockerfile that need nothing but the repository.
_SOURCE_STEPS = re.compile(r"^# BEGIN source\b[^\n]*\n(.*)^# END source$", re.DOTALL | re.MULTILINE)
_HEADER = """\
# Written by `xiao-hei kit --from-image`. The image was built from Dockerfile.full, and holds the
# libraries, weights, compiled kernels and any key. This puts the repository's source on top.
FROM {image}

SHELL ["/bin/bash", "-c"]
"""


def submission_dockerfile(full: str, image: str) -> str:
    steps = _SOURCE_STEPS.search(full)
    assert steps is not None
    return _HEADER.format(image=image) + steps[1]


def choose_image(given: str | None, earlier: Record, baked: Baked, *, has_key: bool) -> None:
    """Record the image in `baked`, with notes. None keeps the earlier one, and "" names none.

    Raises:
        InputError: if the name is no image's, or the earlier image lacks what is needed now.
    """
    private = ["the key"] * has_key
    private += [place for place in baked.folders if not place.startswith("local/prompt_dir/")]
    built = [f"{name}={value}" for name, value in baked.build_arguments.items() if value]
    needs = private + built
    image = earlier.image if given is None else given.strip()
    if not image:
        compiles = bool(baked.build_arguments["VLLM_VERSION"])
        if lost := private + ["vLLM's compiled kernels"] * compiles:
            baked.notes.append(
                f"WARNING: a build from your public repository loses {', '.join(lost)}. Before "
                "you hand it in, run this again with --from-image and the image that you push."
            )
        return
    if not _IMAGE.fullmatch(image):
        raise InputError("--from-image: should be an image's name, such as team/xiao-hei:final")
    if given is None and (absent := [need for need in needs if need not in earlier.image_needs]):
        raise InputError(
            f"{image} was named before these settings needed {', '.join(absent)}. Pass "
            '--from-image again and then build and push that image, or pass --from-image ""'
        )
    baked.record.image, baked.record.image_needs = image, needs if given else earlier.image_needs
    private_too = " It holds your key, so keep it private and let the organisers pull it."
    baked.notes.append(
        f"ai_module/docker/Dockerfile starts from {image}. Build that from "
        f"ai_module/{FULL_DOCKERFILE}, and push it before you hand in.{private_too * has_key}"
    )
