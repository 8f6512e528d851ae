"""Finding attention, rotary embeddings and RMSNorm where they are spelled out."""

from graphport_transforms.attention.fusion import fuse_attention
from graphport_transforms.attention.head_counts import count_heads
from graphport_transforms.attention.rms_norm import fuse_rms_norm
from graphport_transforms.attention.rotary import fuse_rotary_embedding
from graphport_transforms.attention.shared_heads import share_heads
from graphport_transforms.attention.shared_sizes import share_sizes

__all__ = [
    "count_heads",
    "fuse_attention",
    "fuse_rms_norm",
    "fuse_rotary_embedding",
    "share_heads",
    "share_sizes",
]
