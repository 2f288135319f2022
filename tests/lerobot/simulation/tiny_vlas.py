"""LeRobot's own π0, π0.5 and SmolVLA, with random weights and small enough to make in a test."""

from contextlib import ExitStack, contextmanager
from importlib import import_module
from unittest.mock import patch

import torch
import transformers
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors
from tokenizers import Tokenizer, models, pre_tokenizers

JOINTS = ["wrist.pos", "elbow.pos", "gripper.pos"]
WORDS = ["<pad>", "<unk>", "<image>", "<fake>", "<global>", "<end>", "<video>", "Lift", "Drop", "the", "cup"]
LAYERS = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


@contextmanager
def small_pi():
    """The π0 family's sizes are fixed in its code, and not in a checkpoint."""

    def shrunk(build):
        def make(config):
            config.get_text_config().vocab_size = len(WORDS)
            if hasattr(config, "vision_config"):
                config.vision_config.update(LAYERS | {"projection_dim": 16})
            return build(config=config)

        return make

    with ExitStack() as patches:
        for kind in "pi0", "pi05":
            module = import_module(f"lerobot.policies.{kind}.modeling_{kind}")
            sizes = module.GemmaConfig(width=16, depth=2, mlp_dim=16, num_heads=8, num_kv_heads=1, head_dim=4)
            patches.enter_context(patch.object(module, "get_gemma_config", return_value=sizes))
            for name in "PaliGemmaForConditionalGenerationWithPiGemma", "PiGemmaForCausalLM":
                patches.enter_context(patch.object(module, name, shrunk(getattr(module, name))))
        yield


def configure(kind, cameras=("top", "wrist"), **settings):
    images = {
        f"observation.images.{name}": PolicyFeature(FeatureType.VISUAL, (3, 28, 28)) for name in cameras
    }
    return make_policy_config(
        kind,
        device="cpu",
        input_features={"observation.state": PolicyFeature(FeatureType.STATE, (3,)), **images},
        output_features={"action": PolicyFeature(FeatureType.ACTION, (3,))},
        **settings,
    )


def save(kind, folder, cameras=("top", "wrist"), filmed=("top", "wrist"), **settings):
    """A checkpoint that declares `cameras`, and whose data had statistics of those `filmed`."""
    words = _backbone(folder.parent / "backbone")
    if kind == "smolvla":
        own = {"vlm_model_name": words, "resize_imgs_with_padding": (28, 28), "num_vlm_layers": 2}
        own |= {"expert_width_multiplier": 1.0, "num_steps": 2}
    else:
        own = {"text_tokenizer_name": words, "image_resolution": (28, 28), "num_inference_steps": 2}
        own |= {"action_feature_names": JOINTS}
    config = configure(kind, cameras, **{"chunk_size": 6, "n_action_steps": 4} | own | settings)
    values = {"min": -9.0, "max": 9.0, "mean": 0.0, "std": 2.0, "q01": -8.0, "q99": 8.0}
    statistics = {name: torch.full((3,), value) for name, value in values.items()}
    features = ["observation.state", "action", *(f"observation.images.{name}" for name in filmed)]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = get_policy_class(kind)(config)
        with torch.no_grad():
            for weight in model.parameters():
                weight += 0.1 * torch.randn_like(weight)
    for part in model, *make_pre_post_processors(config, dataset_stats=dict.fromkeys(features, statistics)):
        part.save_pretrained(folder)
    return folder


def _backbone(folder):
    """A tokenizer, with SmolVLM's configuration and processor."""
    core = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    marks = {"fake_image_token": "<fake>", "global_image_token": "<global>", "image_token": "<image>"}
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", unk_token="<unk>", extra_special_tokens=marks
    )
    images, videos = transformers.SmolVLMImageProcessor(), transformers.SmolVLMVideoProcessor()
    transformers.SmolVLMProcessor(images, tokenizer, videos).save_pretrained(folder)
    text = LAYERS | {"model_type": "llama", "vocab_size": len(WORDS), "num_key_value_heads": 1}
    vision = LAYERS | {"image_size": 28, "patch_size": 7}
    transformers.SmolVLMConfig(
        text_config=text, vision_config=vision, image_token_id=2, pad_token_id=0
    ).save_pretrained(folder)
    return str(folder)
