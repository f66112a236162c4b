"""A vision transformer that spends its time on the patches that have detail.

Indoors, most of a view is bare wall, floor and ceiling, and a transformer pays as much for those
as for anything else. Dropping them would lose the context that names an object, so they are
averaged into a coarse grid instead. Each mean draws the attention of all the patches it stands for.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.nn.functional import linear, pad

_GRID = 6  # Cells along each side of the coarse grid.


def encode_detailed(vision: Any, pixels: Any, share: float) -> tuple[Any, Any]:
    """An OWL image tower's output for the `share` of each picture's patches that vary most.

    Returns the tokens, with the class token first, and the numbers of the patches that were kept.
    """
    embeddings, size = vision.embeddings, vision.config.patch_size
    grid = pixels.unfold(2, size, size).unfold(3, size, size).permute(0, 2, 3, 1, 4, 5)
    patches = grid.flatten(1, 2).flatten(3)
    count = max(round(share * patches.shape[1]), 1)
    kept = patches.var(-1).mean(-1).argsort(descending=True, stable=True)[:, :count]
    members = _members(kept, grid.shape[1])
    sizes = members.sum(-1)
    means = members / sizes.clamp(min=1)[..., None]

    # The embedding is linear, so pixels can be averaged first and embedded once.
    weight, places = embeddings.patch_embedding.weight, embeddings.position_embedding.weight
    flat = patches.flatten(2)
    shown = torch.cat([flat.take_along_dim(kept[..., None], 1), means[:, count:] @ flat], 1)
    tokens = linear(shown.to(weight.dtype), weight.flatten(1)) + means.to(weight.dtype) @ places[1:]
    first = (embeddings.class_embedding + places[0]).expand(len(pixels), 1, -1)
    tokens = vision.pre_layernorm(torch.cat([first, tokens], 1))
    bias = pad(sizes.log(), (1, 0)).to(weight.dtype)[:, None, None]
    bias = bias.expand(-1, 1, tokens.shape[1], -1)
    return vision.encoder(inputs_embeds=tokens, attention_mask=bias)[0][:, : count + 1], kept


def _members(kept: Any, side: int) -> Any:
    """Pictures x tokens x patches, 1 where a token stands for a patch. Kept patches come first."""
    count = kept.shape[1]
    along = torch.arange(side, device=kept.device) * _GRID // side
    owner = (count + along[:, None] * _GRID + along).flatten().repeat(len(kept), 1)
    owner.scatter_(1, kept, torch.arange(count, device=kept.device).expand_as(kept))
    tokens = torch.arange(count + _GRID**2, device=kept.device)
    return (owner[:, None] == tokens[:, None]).float()
