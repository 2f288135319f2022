"""Frames to embeddings, by a frozen pretrained encoder. Recorded and live frames both pass through `embed`.

frame -> a square, plus fixed grain -> the encoder -> means over grid x grid regions -> a fixed projection

On a flat surface an encoder responds strongly to a codec's faint marks, which live frames lack; the grain
drowns them. Control needs to know where things are, so the regions are kept apart. Nothing is fitted to data,
so the embeddings of two recordings, or of a recording and a robot, can be compared.
"""

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.cameras import DEFAULT_ENCODER, Camera
from surefoot.episodes.frames import as_frames
from surefoot.episodes.vision.checkpoint import encoder_name, open_checkpoint

__all__ = ["camera_for", "embed", "encoder_name"]

_SIZE = 256


def camera_for(name: str, encoder: str = DEFAULT_ENCODER) -> Camera:
    """A camera as it is embedded by default. The encoder is fetched if need be, but not loaded."""
    encoder = encoder_name(encoder)
    return Camera(name=name, encoder=encoder, size=_SIZE, checksum=open_checkpoint(encoder).checksum)


def embed(camera: Camera, images: Array, device: str = "cpu") -> Array:
    """(B, H, W, 3) or (B, 3, H, W) uint8 frames to (B, size) float32. The encoder is loaded only once."""
    images = as_frames(camera.name, images)
    checkpoint = open_checkpoint(camera.encoder)
    if camera.checksum not in (None, checkpoint.checksum):
        raise SurefootError(
            f"The encoder {camera.encoder} has changed since {camera.name} was first embedded. "
            "Restore its files, or fit again from the recordings."
        )
    from surefoot.episodes.vision.network import load_network  # cached embeddings need no PyTorch

    return load_network(checkpoint, camera.layers, device).embed(images, camera)
