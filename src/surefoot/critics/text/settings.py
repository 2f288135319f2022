"""Which decoder a text model has, and how it is run."""

from typing import Literal

from pydantic import Field, PositiveInt

from surefoot.base.types import Settings

SMALL, DEFAULT_DECODER = "small", "Qwen/Qwen3-0.6B"


class TextSettings(Settings):
    backbone: str = Field(DEFAULT_DECODER, min_length=1)  # a Hugging Face name, a folder, or "small"
    max_length: PositiveInt = 8192  # tokens in one path
    precision: Literal["fp32", "bf16"] = "fp32"  # of the backbone's arithmetic; weights stay in float32
    gradient_checkpointing: bool = False
