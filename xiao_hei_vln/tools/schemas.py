"""The arguments of each tool.

They are flat and every field is required, because nested and optional fields reach Qwen and Gemini
mangled. Some clients drop numeric bounds, so descriptions repeat them.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

MAX_COUNT = 1000
SCALE = 1000  # of a picture's width and height

Noun = Annotated[str, Field(min_length=1, max_length=60)]


class SetTask(BaseModel):
    kind: Literal["numerical", "object_reference", "instruction_following"]
    target: str = Field(description="What to count or find. Empty for an instruction.")
    steps: list[str] = Field(description="An instruction's steps, in driving order.")
    avoid: list[str] = Field(description="An instruction's keep-outs.")
    rationale: str


class GoToViewpoint(BaseModel):
    viewpoint_id: int
    rationale: str


class GoToPoint(BaseModel):
    picture: int
    x: int
    y: int
    rationale: str


class ZoomIn(BaseModel):
    left: int
    top: int
    right: int
    bottom: int
    rationale: str


class JudgeObjects(BaseModel):
    object_ids: list[int] = Field(min_length=1, max_length=50)
    words: str = Field(min_length=1, max_length=200)
    holds: bool
    rationale: str


class AboutObject(BaseModel):
    object_id: int
    rationale: str


class FollowRoute(BaseModel):
    object_ids: list[int] = Field(
        description="For the next steps in order: one id, or two for a passage. The rest take *."
    )
    rationale: str


class FinishRoute(BaseModel):
    rationale: str


class SearchObjects(BaseModel):
    phrase: str = Field(min_length=1, max_length=300, description="Such as: lamp near the bed")
    rationale: str


class AddLabels(BaseModel):
    labels: list[Noun] = Field(min_length=1, max_length=5, description="1 to 5 nouns")
    rationale: str


class CorrectObject(BaseModel):
    object_id: int
    label: Noun = Field(description='What it really is, or "none" if it is no object.')
    rationale: str


class ExcludeObjects(BaseModel):
    object_ids: list[int] = Field(min_length=1, max_length=50)
    rationale: str


class MergeObjects(BaseModel):
    first_id: int
    second_id: int
    rationale: str


class PointAtObject(BaseModel):
    label: Noun
    left: int
    top: int
    right: int
    bottom: int
    rationale: str


class NamePicture(BaseModel):
    label: Noun = Field(description='Its common name, or "none", or "unsure".')
    rationale: str = Field(description="How it looks.")


class NamePictures(BaseModel):
    labels: list[Noun] = Field(description='A common name for each letter, or "none", or "unsure".')
    looks: list[str] = Field(description="How each looks, in at most 12 words.")
    rationale: str


class CommitCount(BaseModel):
    value: int = Field(ge=0, le=MAX_COUNT, description=f"From 0 to {MAX_COUNT}")
    rationale: str


class CommitObject(BaseModel):
    object_id: int
    rationale: str
