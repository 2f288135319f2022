"""Cameras, as a schema knows them. Their embeddings are the last columns of an observation, in order."""

from pydantic import Field, NonNegativeInt, PositiveInt

from surefoot.base.types import Settings

DEFAULT_ENCODER = "facebook/dinov2-small"


class Camera(Settings):
    name: str  # the feature, as the recording calls it
    encoder: str = DEFAULT_ENCODER  # a frozen vision model: a Hugging Face id, or a folder
    size: int = Field(gt=0, le=4096)  # of an embedding
    pixels: int = Field(112, gt=0, le=1024)  # a frame is resized to a square of this side
    grain: NonNegativeInt = 8  # levels of fixed noise, under which a video and a live frame look alike
    layers: PositiveInt = 6  # of a transformer: the later ones cost time, and place things no better
    grid: int = Field(4, gt=0, le=16)  # an embedding tells grid x grid regions of the frame apart
    checksum: str | None = None  # of the encoder's files

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(f"{self.name}[{i}]" for i in range(self.size))
