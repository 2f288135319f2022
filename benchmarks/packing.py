"""Time packed paths against separate, padded ones, on the same questions and weights.

python benchmarks/packing.py --backbone small --states 24
"""

import argparse
import copy
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from surefoot.base.networks import pick_device
from surefoot.critics.text.model import TextModel, TextSettings
from surefoot.critics.text.paths import Question
from surefoot.tasks.games.game import make_game

GAMES = {"surefoot/Maze-v0": {"size": 16, "deadline": 160}, "surefoot/Snake-v0": {"size": 12, "food": 3}}
WARM_UP_MOVES = 30


def game_question(env_id: str, seed: int, kind: Any) -> Question:
    """A question about the state that the teacher reaches in a few moves."""
    with closing(make_game(env_id, GAMES[env_id])) as game:
        seen, _ = game.reset(seed=seed)
        for _ in range(WARM_UP_MOVES):
            following, _, ended, late, _ = game.step(int(game.teach(seen).argmax()))
            if ended or late:
                break
            seen = following
        offered = tuple((game.moves[i], seen["descriptions"][i]) for i in np.flatnonzero(seen["offered"]))
    return Question(seen["state"], kind, offered)


def separately(model: TextModel, stock: Any, questions: Sequence[Question]) -> Tensor:
    """The logits from one row for each path. Causal attention needs no mask for padding on the right."""
    trees = map(model.reader.tree, questions)
    paths = [torch.tensor(np.concatenate([tree.trunk, branch])) for tree in trees for branch in tree.branches]
    with torch.autocast(model.device.type, torch.bfloat16, enabled=model.settings.precision == "bf16"):
        hidden = stock(pad_sequence(paths, batch_first=True).to(model.device), use_cache=False)[0]
    return model.score(questions, hidden[range(len(paths)), [len(path) - 1 for path in paths]])


def seconds(answer: Callable[[], Tensor], device: torch.device, backward: bool) -> float:
    """CPU time on a CPU, and wall time on a GPU."""
    clock = time.process_time if device.type == "cpu" else time.perf_counter
    start = clock()
    with torch.set_grad_enabled(backward):
        logits = answer()
        if backward:
            torch.autograd.backward(logits.sigmoid().sum())
    if device.type != "cpu":
        torch.accelerator.synchronize()
    return clock() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", default="small")
    parser.add_argument("--states", type=int, default=24)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="fp32")
    flags = parser.parse_args()
    torch.set_num_threads(1)

    games = list(islice(cycle(GAMES), flags.states))
    batches = {
        kind: [game_question(game, seed, kind) for seed, game in enumerate(games)]
        for kind in ("choice", "boolean")
    }
    texts = [piece for question in batches["choice"] for path in question.paths() for piece in path]
    settings = TextSettings.checked(backbone=flags.backbone, precision=flags.precision)
    model = TextModel.create(settings, texts).to(pick_device(flags.device))
    stock = copy.deepcopy(model.backbone)
    stock.set_attn_implementation("sdpa")

    print(f"{flags.backbone}: {sum(p.numel() for p in model.parameters()):,} parameters, on {model.device}")
    print("| Questions | Tokens, separate / packed | Pass | Separate | Packed | Speed-up | Difference |")
    print("|---|---|---|---|---|---|---|")
    for kind, questions in batches.items():
        trees = [model.reader.tree(question) for question in questions]
        padded = sum(len(tree.branches) for tree in trees) * max(tree.longest_path for tree in trees)
        ways = partial(separately, model, stock, questions), partial(model, questions)
        with torch.no_grad():
            difference = (ways[0]() - ways[1]()).nan_to_num().abs().max()
        for backward in (False, True):
            times = [[seconds(way, model.device, backward) for way in ways] for _ in range(flags.repeats)]
            separate, packed = np.min(times, axis=0)
            print(
                f"| {len(questions)} {kind} | {padded:,} / {sum(map(len, trees)):,} "
                f"| {'with backward' if backward else 'forward'} | {1000 * separate:,.0f} ms "
                f"| {1000 * packed:,.0f} ms | {separate / packed:.1f}× | {difference:.0e} |"
            )


if __name__ == "__main__":
    main()
