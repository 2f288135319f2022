"""The text model beside padded separate paths, with the same weights, questions and microbatches."""

import os
from functools import partial

from . import Done, Row, scratch

GPU = "SUREFOOT_GPU"  # names a device, such as cuda
DECLARED = {"batch_questions": 24, "microbatch_questions": 8, "td_n_step": 3, "td_weight": 0.5}
SIZES = "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads"
SHAPES = {"wide": (256, 768, 4, 2, 1), "qwen3": (1024, 3072, 28, 16, 8)}  # the second is Qwen3-0.6B's config


def prepare(given):
    """The teachers' episodes on the 108 training cases, and a decoder with random weights.

    Its tokenizer splits text by Qwen's rules, and learns its words from those episodes.
    """
    import transformers

    import surefoot
    from surefoot.critics.text.paths import texts_of
    from surefoot.episodes.views import Views

    if not (scratch() / "taught").exists():
        taught = surefoot.record(cases=surefoot.cases(seed=8), splits=["train"], workers=1)
        surefoot.write(taught, scratch() / "taught")
    if (name := given["backbone"]) in SHAPES and not (scratch() / name).exists():
        views = Views.within(fitting_of("small").material.outcome.observation)
        tokenizer = transformers.Qwen2Tokenizer().train_new_from_iterator(
            texts_of(views[::5]), 2048, show_progress=False
        )
        words = 151_936 if name == "qwen3" else len(tokenizer)
        config = transformers.Qwen3Config(vocab_size=words, **dict(zip(SIZES, SHAPES[name], strict=True)))
        for part in (transformers.Qwen3Model(config), tokenizer):
            part.save_pretrained(scratch() / name)


def fitting_of(backbone, **flags):
    import surefoot
    from surefoot.learning.games.training import Fitting

    flags |= DECLARED | {"stage": "critic", "anchor": 0}
    flags["backbone"] = str(scratch() / backbone) if backbone in SHAPES else backbone
    device = os.environ[GPU] if backbone == "qwen3" else "cpu"
    return Fitting(surefoot.questions(scratch() / "taught"), flags, device=device)


def separate(model):
    """Give the model Transformers' own SDPA attention, and one padded row for each path."""
    import numpy as np
    import torch

    from surefoot.critics.text.model import TextModel

    class Separate(TextModel):
        def ends(self, trees):
            paths = [torch.tensor(np.r_[tree.trunk, branch]) for tree in trees for branch in tree.branches]
            # Causal attention needs no mask for padding on the right.
            rows = torch.nn.utils.rnn.pad_sequence(paths, batch_first=True).to(self.device)
            hidden = self.backbone(rows, use_cache=False).last_hidden_state
            return hidden[range(len(paths)), [len(path) - 1 for path in paths]]

    model.reader.__class__ = Separate
    model.reader.backbone.set_attn_implementation("sdpa")
    return model


def afresh(model, work):
    """A job that tokenises anew each time, and notes the tokens that the decoder reads."""
    from surefoot.critics.text.trees import Reader

    read = []
    model.reader.backbone.get_input_embeddings().register_forward_pre_hook(
        lambda _, inputs: read.append(inputs[0].numel())
    )

    def job():
        read.clear()
        model.reader.reader = Reader(model.reader.reader.tokenizer)
        count = work()
        return Done(count, f"{sum(read) / count:,.0f} tokens")

    return job


def training(given, arranged=lambda model: model):
    from surefoot.learning.trainer import Trainer

    fitting = fitting_of(given["backbone"], steps=given["steps"])
    model = arranged(fitting.model())
    return afresh(model, lambda: Trainer(model, fitting.material, fitting.training).run(None).selected_step)


def playing(given, arranged=lambda model: model):
    """The moves' odds at recorded decisions, in the batches that a rollout has. No game is simulated."""
    import surefoot
    from surefoot.episodes.views import Views
    from surefoot.rollouts.games import ENV_BATCH

    model, taught = arranged(fitting_of(given["backbone"]).model()), surefoot.read(scratch() / "taught")
    batches = []
    for scenario in dict.fromkeys(episode.case.scenario for episode in taught):
        own = [episode.views for episode in taught if episode.case.scenario == scenario]
        for group in (own[start : start + ENV_BATCH] for start in range(0, len(own), ENV_BATCH)):
            steps = (Views.join([views[t : t + 1] for views in group]) for t in range(max(map(len, group))))
            batches += [views[free] for views in steps if (free := views.offered.sum(axis=1) > 1).any()]
    batches = batches[:: given["every"]]

    def work():
        return sum(len(model.answer(views, views.offered, "boolean")) for views in batches)

    return afresh(model, work)


def growth(given):
    from dataclasses import replace

    import numpy as np

    from surefoot.episodes.views import Views

    fitting = fitting_of("small")
    model, views = fitting.model(), Views.within(fitting.material.outcome.observation)
    views = views[np.random.default_rng(0).choice(len(views), given["states"], replace=False)]
    views = replace(views, states=views.states * given["length"])

    def work():
        for _, logits in model.ask(views, views.offered, "boolean"):
            logits.sigmoid().sum().backward()
        return 1

    return afresh(model, work)


def beside_separate_paths(name, work, job, unit, inputs, **more):
    peer = partial(job, arranged=separate)
    return Row(name, work, job, inputs, peer, "Padded separate paths", 3, prepare, unit, repeats=2, **more)


TRAINING, PLAY = "Text model: a TD training run", "Text model: the decisions of q_greedy play"
SMALL, WIDE, QWEN3 = "`small`", "4 layers of width 256", "Qwen3-0.6B's size, on a GPU"
ROWS = [
    beside_separate_paths(
        "text-train",
        TRAINING,
        training,
        "update",
        {SMALL: {"backbone": "small", "steps": 10}, WIDE: {"backbone": "wide", "steps": 2}},
    ),
    beside_separate_paths(
        "text-play",
        PLAY,
        playing,
        "decision",
        {SMALL: {"backbone": "small", "every": 12}, WIDE: {"backbone": "wide", "every": 48}},
    ),
    Row(
        "text-growth",
        "Text model: Booleans, forward and backward",
        growth,
        {
            "24 states": {"backbone": "small", "states": 24, "length": 1},
            "Ten times as many": {"backbone": "small", "states": 240, "length": 1},
            "Ten times as long": {"backbone": "small", "states": 24, "length": 10},
        },
        prepare=prepare,
        repeats=3,
    ),
    beside_separate_paths(
        "gpu-text-train",
        TRAINING,
        training,
        "update",
        {QWEN3: {"backbone": "qwen3", "steps": 25}},
        needs=(GPU,),
    ),
    beside_separate_paths(
        "gpu-text-play", PLAY, playing, "decision", {QWEN3: {"backbone": "qwen3", "every": 4}}, needs=(GPU,)
    ),
]
