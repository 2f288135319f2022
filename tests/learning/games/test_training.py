"""The one trainer, on games' questions, with both backbones."""

import copy
from collections import Counter
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from scipy.special import softmax, xlogy

import surefoot
from surefoot.base.networks import Optimiser
from surefoot.critics.games.settings import GameTraining
from surefoot.episodes.views import Views
from surefoot.learning import trainer
from surefoot.learning.batches import Batches
from surefoot.learning.games.training import Fitting
from surefoot.learning.trainer import TargetNetwork, Trainer, cross_entropy

pytestmark = pytest.mark.usefixtures("single_thread")

BACKBONES = "compact", "small"


def prepared(questions, **flags):
    fitting = Fitting(questions, {"batch_questions": 12, "steps": 1} | flags, device="cpu")
    model = fitting.model()
    return model, fitting.material, Trainer(model, fitting.material, fitting.training)


def gradient(model):
    return torch.cat([p.grad.ravel() for p in model.parameters() if p.grad is not None])


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


@pytest.fixture(scope="module")
def few(games_played, taught):
    """Few enough for the text backbone to be quick."""
    return surefoot.questions(
        games_played.holding(games_played.items[::4]), retain=taught.holding(taught.items[::4])
    )


@pytest.fixture(scope="module")
def train_only(few):
    """With no development split, the last step is kept."""
    return few.played.holding(few.outcome_episodes("train"))


@pytest.mark.parametrize(
    ("backbone", "loss"),
    [("compact", "brier"), ("compact", "ce"), ("compact", "paired_brier_pg"), ("small", "paired_brier_pg")],
)
def test_microbatching_changes_nothing(few, backbone, loss):
    cuts = [{"microbatch_questions": 100}, {"microbatch_questions": 1}, {"microbatch_questions": 5}]
    cuts += [{"max_microbatch_tokens": 400}] * (backbone == "small")
    gradients = []
    for cut in cuts:
        model, _, run = prepared(few, backbone=backbone, loss=loss, **cut)
        list(run.updates())
        gradients.append(gradient(model))
    assert gradients[0].norm() > 0.01
    for other in gradients[1:]:
        torch.testing.assert_close(other, gradients[0], atol=2e-6, rtol=1e-3)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_moves_asked_together_get_the_answers_and_gradients_that_they_get_alone(few, backbone):
    model, material, _ = prepared(few, backbone=backbone)
    views = Views.within(material.outcome.observation)[:: len(material.outcome) // 6]
    owners, moves = np.nonzero(views.offered)
    alone = views[owners], np.arange(views.offered.shape[1]) == moves[:, None]
    found = []
    for shown, asked in ((views, views.offered), alone):
        model.zero_grad()
        logits = torch.cat([part for _, part in model.ask(shown, asked, "boolean")])[asked]
        logits.square().sum().backward()
        found.append((logits.detach(), gradient(model)))
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-3)


def test_the_loss_is_the_declared_mix(few, monkeypatch):
    model, material, run = prepared(few, batch_questions=24, td_n_step=3, td_weight=0.3, anchor=0)
    batches, totals = Batches(material.strata(), 24, seed=0), []
    decisions, lessons = batches.draw("outcome", 1)[0], batches.draw("policy", 1)[0]
    outcome = material.outcome
    q, y_td = outcome.answer(model, decisions)[:, 0], run.target.targets(decisions, 3)
    ((_, policy),) = material.policy.losses(model, lessons)
    briers = 0.7 * 2 * (q - outcome.outcomes[decisions]) ** 2 + 0.3 * 2 * (q - y_td) ** 2
    monkeypatch.setattr(
        Optimiser, "step_over", lambda _, losses: totals.append(sum(losses).detach()) or totals[-1]
    )
    list(run.updates())
    assert [total.item() for total in totals] == pytest.approx(
        [0.25 * policy.mean().item() + 0.75 * briers.mean()], rel=1e-5
    )


def test_the_anchor_adds_the_teachers_cross_entropy_on_the_sharpened_odds(few):
    model, material, _ = prepared(few, anchor=0.5)
    lessons = np.arange(0, len(material.policy.tasks), 9)
    views = material.policy.views[lessons]
    _, (_, added) = material.policy.losses(model, lessons)
    chances = softmax(10 * model.answer(views, views.offered, "boolean"), axis=1)
    assert added.tolist() == pytest.approx(-0.5 * xlogy(views.teaching, chances).sum(axis=1), abs=1e-4)


def test_an_anchored_critic_ranks_moves_as_the_teacher_does(game_questions, game_policy, game_critic):
    flags = {"init_checkpoint": game_policy, "steps": 80, "batch_questions": 64, "device": "cpu"}
    free, views = (
        surefoot.train(game_questions, anchor=0, **flags),
        Views.join(game_questions.policy_views("test")),
    )
    anchored, unanchored = (
        (
            views.teaching[range(len(views)), model.answer(views, views.offered, "boolean").argmax(1)] > 0
        ).mean()
        for model in (surefoot.load_critic(game_critic), free.critic)
    )
    assert anchored > max(unanchored, 0.85)


def test_focus_repeats_the_questions_on_which_the_policy_is_unsure(game_questions, game_policy):
    model, even = surefoot.load_critic(game_policy), prepared(game_questions)[1].policy
    focused = even.focused(model, seed=0)
    doubts = 1 - softmax(model.answer(even.views, even.views.offered, "choice"), axis=1).max(axis=1)
    assert Counter(focused.tasks) == Counter([*even.tasks, *even.tasks])
    assert doubts[focused.shown[len(doubts) :]].mean() > 1.3 * doubts.mean()


def test_an_anchor_with_nothing_to_rank_is_refused(taught, games_played):
    for data in (taught, games_played):
        with pytest.raises(surefoot.SurefootError, match="--anchor needs"):
            surefoot.validate(data, anchor=1)


class OneDevice(torch.overrides.TorchFunctionMode):
    """Refuses an operation on tensors of two devices, as CUDA does and `meta` sometimes does not."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        tensors = [x for x in (*args, *(kwargs or {}).values()) if isinstance(x, torch.Tensor) and x.ndim]
        assert len({each.device for each in tensors}) < 2, function
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("backbone", BACKBONES)
def test_both_questions_run_on_another_device_and_read_nothing_back(few, backbone, monkeypatch):
    model, material, _ = prepared(few, backbone=backbone, anchor=1)
    model.to("meta")
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # `meta` has none
    with OneDevice():
        asked = material.outcome.ask(model, np.arange(5))
        for _, values in (*asked, *material.policy.losses(model, np.arange(5))):
            values.sum().backward()
    assert {p.grad.device.type for p in model.parameters() if p.grad is not None} == {"meta"}


@pytest.mark.parametrize("n", [1, 3, 8])
def test_td_targets_agree_with_a_plain_reading_of_each_episode(few, n):
    model, material, _ = prepared(few)
    expected = []
    for episode in few.outcome_episodes("train"):
        views, chances = episode.views, episode.decisions.probabilities
        q = 1 / (1 + np.exp(-model.answer(views, views.offered, "boolean")))
        won = episode.outcome == "success"
        expected += [won if len(episode) - t <= n else chances[t + n] @ q[t + n] for t in range(len(episode))]
    targets = TargetNetwork(model, material.outcome).targets(np.arange(len(expected)), n)
    assert targets == pytest.approx(np.array(expected), abs=1e-5)


def test_a_td_weight_of_zero_makes_no_target_network(few, monkeypatch):
    monkeypatch.setattr(trainer, "TargetNetwork", None)  # making one would fail
    run = surefoot.train(few, td_weight=0, steps=3, device="cpu")
    assert (run.target_refreshes, run.target_inferences, run.td_residual) == (0, 0, None)
    with pytest.raises(TypeError):
        surefoot.train(few, td_weight=0.01, steps=3, device="cpu")


def test_copies_happen_exactly_on_schedule(few):
    model, _, run = prepared(few, steps=11, target_update_every=4)
    twin, history = run.target._twin, []
    for finished in run.updates():
        history.append(copy.deepcopy(model))
        copied = max(finished - 1, 0) // 4 * 4  # the update that has just finished used this copy
        assert [same_weights(twin, earlier) for earlier in history] == [
            at == copied for at in range(len(history))
        ]
    assert run.target.refreshes == [0, 4, 8]
    assert not twin.training
    assert not any(parameter.requires_grad for parameter in twin.parameters())


def test_each_target_comes_from_the_copy_in_force(few, monkeypatch):
    _, _, run = prepared(few, steps=7, target_update_every=3, td_n_step=1)
    losses, gaps = run._losses, []

    def compared(decisions, targets, lessons):
        gaps.append(np.abs(targets - run.target.targets(decisions, 1)).max())
        return losses(decisions, targets, lessons)

    monkeypatch.setattr(run, "_losses", compared)
    list(run.updates())
    assert gaps == pytest.approx([0] * 7, abs=1e-6)


def test_one_seed_gives_every_condition_the_same_batches(train_only, game_policy):
    def trained(**flags):
        return surefoot.train(train_only, init_checkpoint=game_policy, steps=4, device="cpu", **flags).critic

    mc, again, other = (trained(td_weight=0, seed=seed) for seed in (17, 17, 29))
    td = trained(td_weight=1, loss="paired_brier_pg", target_update_every=3, seed=17)
    assert mc.settings.batches == td.settings.batches != other.settings.batches
    assert mc.settings.start == td.settings.start == surefoot.load_critic(game_policy).digest()
    assert mc.digest() == again.digest() != td.digest()


def test_the_kept_checkpoint_has_the_least_development_loss(few):
    fitting = Fitting(
        few, {"steps": 60, "eval_every": 20, "batch_questions": 48, "learning_rate": 0.01}, device="cpu"
    )
    trained = fitting.run()
    losses = trained.development_nll
    assert list(losses) == [0, 20, 40, 60]
    assert trained.selected_step == min(losses, key=losses.get)
    assert cross_entropy(trained.model, fitting._material("dev")) == pytest.approx(min(losses.values()))


def test_the_backbone_and_the_head_have_rates_of_their_own(train_only, game_policy):
    flags = {"steps": 1, "backbone_lr": 1e-5, "head_lr": 1e-2, "weight_decay": 0, "device": "cpu"}
    after = surefoot.train(train_only, init_checkpoint=game_policy, **flags).critic.reader.weights()
    before = surefoot.load_critic(game_policy).reader.weights()
    moved = {name: np.abs(after[name] - before[name]).max() for name in after}
    assert moved["scalar.weight"] == pytest.approx(1e-2, rel=0.05)
    assert max(far for name, far in moved.items() if name.startswith("backbone.")) == pytest.approx(
        1e-5, rel=0.05
    )


def test_a_pretrained_decoder_has_the_declared_defaults():
    usual = GameTraining.resolve({"backbone": "text"}, None, gpu=True)
    assert (usual.backbone, usual.precision, usual.gradient_checkpointing) == (
        "Qwen/Qwen3-0.6B",
        "bf16",
        True,
    )
    assert (usual.steps, usual.eval_every, usual.batch_questions, usual.target_update_every) == (
        200,
        100,
        24,
        25,
    )
    assert (usual.microbatch_questions, usual.max_microbatch_tokens, usual.max_length) == (8, 32_768, 8192)
    assert (usual.backbone_lr, usual.head_lr, usual.weight_decay) == (2e-5, 2e-4, 0.01)


def test_the_policy_and_its_critic_beat_random_play(game_policy, game_critic, cohort):
    held_out = {"splits": ["calibration", "test", "ood"], "workers": 1}
    random = surefoot.record(cases=cohort, epsilon=1, **held_out)
    for model in (game_policy, game_critic):
        assert surefoot.rollout(model, cases=cohort, **held_out).interval[0] > random.succeeded.mean()
