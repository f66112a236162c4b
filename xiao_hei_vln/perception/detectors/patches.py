"""A vision transformer that spends its time on the patches that have detail.

Indoors, most of a view is bare wall, floor and ceiling, and a transformer pays as much for those
as for anything else. Dropping them would lose the context that names an object, so they are
averaged into a coarse grid instead. Each mean draws the attention of all the patches it stands for.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.nn.functional import linear, pad

_GRID = 6  # Cells along each side of the coarse grid.


def choose_patches(pixels: Any, size: int, share: float) -> list[Any]:
    """For each picture, the numbers of its patches that are in the `share` that vary most.

    The share is of all the pictures together, so a bare wall leaves more for a crowded shelf.
    """
    variance = torch.stack([_patches(picture, size).var(-1).mean(-1) for picture in pixels])
    ranked = variance.flatten().argsort(descending=True, stable=True)
    kept = torch.zeros_like(ranked, dtype=torch.bool)
    kept[ranked[: round(share * len(ranked))]] = True
    return [row.nonzero()[:, 0] for row in kept.view_as(variance)]


def encode_patches(vision: Any, picture: Any, kept: Any) -> Any:
    """An OWL image tower's output for one picture: the class token, then the `kept` patches."""
    embeddings = vision.embeddings
    weight, places = embeddings.patch_embedding.weight, embeddings.position_embedding.weight
    patches = _patches(picture, vision.config.patch_size).flatten(1)
    owner = _owners(kept, math.isqrt(len(patches)))
    sizes = owner.bincount()[:, None]

    def mean(rows: Any) -> Any:
        sums = rows.new_zeros(len(sizes), rows.shape[1]).index_add_(0, owner, rows)
        return (sums / sizes).to(weight.dtype)

    # The embedding is linear, so pixels can be averaged first and embedded once.
    tokens = linear(mean(patches), weight.flatten(1)) + mean(places[1:].float())
    tokens = torch.cat([embeddings.class_embedding + places[:1], tokens])
    bias = pad(sizes[:, 0].log(), (1, 0)).to(weight.dtype).expand(1, 1, len(tokens), -1)
    output = vision.encoder(inputs_embeds=vision.pre_layernorm(tokens)[None], attention_mask=bias)
    return output[0][:, : len(kept) + 1]


def embed_frame(vision: Any, picture: Any) -> tuple[Any, Any]:
    """The encoder's input for a picture in the top left of the grid, and its patches' numbers."""
    embeddings, size = vision.embeddings, vision.config.patch_size
    weight, places = embeddings.patch_embedding.weight, embeddings.position_embedding.weight
    side = vision.config.image_size // size
    grid = torch.arange(side**2, device=picture.device).view(side, side)
    numbers = grid[: picture.shape[1] // size, : picture.shape[2] // size].flatten()
    patches = _patches(picture, size).flatten(1).to(weight.dtype)
    tokens = linear(patches, weight.flatten(1)) + places[1:][numbers]
    tokens = torch.cat([embeddings.class_embedding + places[:1], tokens])
    return vision.pre_layernorm(tokens)[None], numbers


def _patches(picture: Any, size: int) -> Any:
    """Patches x channels x pixels, row by row."""
    grid = picture.unfold(1, size, size).unfold(2, size, size)
    return grid.permute(1, 2, 0, 3, 4).flatten(0, 1).flatten(2)


def _owners(kept: Any, side: int) -> Any:
    """The token of each patch. Kept patches come first, in order, and then the grid's cells."""
    along = torch.arange(side, device=kept.device) * _GRID // side
    owner = (len(kept) + along[:, None] * _GRID + along).flatten()
    owner[kept] = torch.arange(len(kept), device=kept.device)
    return owner.unique(return_inverse=True)[1]
