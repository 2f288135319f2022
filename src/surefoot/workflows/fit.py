"""From demonstrations to an agent."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from surefoot.agents.agent import Agent
from surefoot.agents.config import Playing
from surefoot.agents.guard import Guard
from surefoot.agents.parts import KEPT_FRAMES
from surefoot.base.errors import SurefootError, refuse
from surefoot.base.importing import adopt
from surefoot.base.progress import announce
from surefoot.base.types import Array, Location, Settings
from surefoot.episodes.model import Episodes
from surefoot.evaluation.advice import advise_on
from surefoot.features.actions import ActionKind
from surefoot.features.encoder import Encoder
from surefoot.features.preset import Preset
from surefoot.policies.coverage import suits_the_kernel, too_few
from surefoot.policies.heads import new_network
from surefoot.policies.kernel import fit_kernel
from surefoot.policies.policy import FlowSettings, KernelSettings, MlpSettings, OwnSettings
from surefoot.rollouts.inputs import AnyAgent, AnyData, as_agent, as_episodes, own_cameras
from surefoot.tasks.presets import find_preset

_HEADS: dict[Any, type[Settings]] = {"kernel": KernelSettings, "flow": FlowSettings, "mlp": MlpSettings}
_FROM_SCRATCH = {"head", "preset", "actions", "chunk", "bandwidth", "neighbours", "plan", "temperature"}


def fit(
    data: AnyData,
    *,
    head: str | type | None = None,
    preset: Preset | Location | None = None,
    actions: ActionKind | None = None,
    horizon: int | None = None,
    chunk: int | None = None,
    bandwidth: float | None = None,
    neighbours: int | None = None,
    plan: Literal["mean", "stored", "nearest"] | None = None,
    temperature: float | None = None,
    route_tags: bool = False,
    updates: int | None = None,
    init_checkpoint: AnyAgent | None = None,
    weights: Sequence[float] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Agent:
    """Fit a policy to the episodes that are not labelled as failures.

    What is not given comes from the preset, and then from the data; the horizon is the one that `advise`
    gives. Without `head`, `updates` names the flow head, and `bandwidth`, `neighbours`, `plan` and
    `route_tags` the kernel head. `head` may also be a class of your own.

    A head that is trained goes on from the agent `init_checkpoint`, with its features and settings, and
    counts each episode by its entry in `weights`. A game's episodes give a model of their teacher.
    """
    flags = {name: value for name, value in locals().items() if name in _FROM_SCRATCH}
    flags["route_tags"] = route_tags or None
    given = as_episodes(data, embed=not own_cameras(head))
    if given.are_games:
        refuse("is for a robot's recordings", horizon=horizon, weights=weights, **flags)
        return _fit_game(given, init_checkpoint, updates, seed, device)
    episodes, start = (
        demonstrations(given),
        None if init_checkpoint is None else as_agent(init_checkpoint, device),
    )
    by_frame = None if weights is None else _frame_weights(given, episodes, weights)
    if start:
        refuse("comes from --init-checkpoint", **flags)
        return _refit(start, episodes, by_frame, updates, seed).but(horizon=horizon)
    own = None if head is None or head in _HEADS else adopt(head)
    if own and ":" not in own:
        raise SurefootError(
            f"--head is kernel, flow, mlp, or a class of your own as file.py:Class (got {head!r})."
        )
    known = find_preset(preset).but(actions=actions, horizon=horizon)
    options = {
        "bandwidth": bandwidth,
        "neighbours": neighbours,
        "plan": plan,
        "route_tags": route_tags or None,
    }
    options = {name: value for name, value in (options | {"updates": updates}).items() if value is not None}
    encoder = Encoder.fit(episodes, known)
    announce(f"The actions are {encoder.actions.kind}: {encoder.actions.reason}.")
    if unseen := [name for name in episodes.unseen_cameras if name not in own_cameras(head)]:
        announce(f"The policy does not see {', '.join(unseen)}. `inspect` says why.")

    named = next((kind for kind, its in _HEADS.items() if options.keys() & its.model_fields), None)
    if not (chosen := "own" if own else head or named or known.head):
        chosen = _suited_head(episodes, encoder, temperature is None and not known.pace, seed, device)
    if horizon is None and known.head not in (None, chosen):  # the preset's horizon is for the preset's head
        known = known.model_copy(update={"horizon": None})
    settings = _settings(str(chosen), options | {"length": chunk, "temperature": temperature}, known, own)
    if isinstance(settings, KernelSettings):
        refuse("is for a head that is trained", weights=weights)
        agent = Agent(encoder, fit_kernel(episodes, encoder, settings, seed), Playing(horizon=1))
    else:
        agent = _trained(settings, encoder, known, episodes, by_frame, seed, device)
    steps = known.horizon or advise_on(episodes, agent, seed=seed).horizon
    guard = Guard.of(episodes, encoder.actions)
    return replace(agent, playing=Playing(horizon=steps), fitted_horizon=steps, guard=guard)


def _suited_head(episodes: Episodes, encoder: Encoder, may_regress: bool, seed: int, device: str) -> str:
    if encoder.relations and may_regress:
        return "mlp"
    if suits_the_kernel(episodes, encoder):
        return "kernel"
    from surefoot.learning.selection import Trials  # only a network waits for PyTorch

    return Trials(episodes, seed, device).head(encoder) if may_regress else "flow"


def _settings(head: str, options: dict[str, Any], known: Preset, source: str | None) -> Any:
    """From the flags, and then from the preset."""
    kind = OwnSettings if source else _HEADS[head]
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() - kind.model_fields:
        flag = "chunk" if name == "length" else name.replace("_", "-")
        owner = next(other for other, its in _HEADS.items() if name in its.model_fields)
        raise SurefootError(f"--{flag} is a setting of the {owner} head, not of the {head} head.")
    if source:
        return kind.checked(source=source, **given)
    usual = {"neighbours": known.neighbours, "pace": known.pace}
    usual["length"] = max(kind.model_fields["length"].default, known.horizon or 0)
    return kind.checked(**{name: usual[name] for name in usual.keys() & kind.model_fields} | given)


def _trained(
    settings: FlowSettings | MlpSettings | OwnSettings,
    encoder: Encoder,
    known: Preset,
    episodes: Episodes,
    weights: Array | None,
    seed: int,
    device: str,
) -> Agent:
    from surefoot.learning.imitation import FITTING, imitate
    from surefoot.learning.selection import UPDATES, Trials

    if isinstance(settings, MlpSettings) and too_few(episodes):
        settings = settings.but(updates=settings.updates or UPDATES)
    elif isinstance(settings, MlpSettings):
        plain = Encoder.fit(episodes, known, relate=False) if encoder.relations else encoder
        settings, encoder = Trials(episodes, seed, device).tuned(settings, encoder, plain)
    policy = new_network(settings, encoder, seed, device)
    losses = imitate(policy, episodes, FITTING.but(seed=seed), weights) if policy.trainable else {}
    agent = Agent(encoder, policy.cpu(), Playing(horizon=1), history={"losses": losses})
    return replace(agent, demonstrations=episodes.sample(KEPT_FRAMES)) if policy.retrained else agent


def _refit(start: Agent, episodes: Episodes, weights: Array | None, updates: int | None, seed: int) -> Agent:
    from surefoot.learning.imitation import FITTING, imitate

    if not start.policy.trainable:
        raise SurefootError("--init-checkpoint needs an agent whose head is trained, such as a flow head.")
    episodes.schema.require_sizes_of(start.layout, episodes.source, "the agent")
    policy = deepcopy(start.policy)
    policy.settings = policy.settings.model_copy(update={"updates": updates})
    losses = imitate(policy, episodes, FITTING.but(seed=seed), weights, fresh=False)
    kept = episodes.sample(KEPT_FRAMES) if policy.retrained else None
    return replace(start, policy=policy, forecaster=None, history={"losses": losses}, demonstrations=kept)


def _fit_game(
    episodes: Episodes, start: AnyAgent | None, updates: int | None, seed: int, device: str
) -> Agent:
    from surefoot.learning.games.questions import questions
    from surefoot.learning.games.training import Fitting

    model = None if start is None else getattr(as_agent(start).policy, "model", None)
    trained = Fitting(
        questions(episodes), {"stage": "sft", "steps": updates, "seed": seed}, model, device
    ).run()
    return replace(Agent.of_game(trained.model), history={"losses": trained.losses})


def _frame_weights(given: Episodes, kept: Episodes, weights: Sequence[float]) -> Array:
    values = np.asarray(weights, float)
    if values.shape != (len(given),) or not (np.isfinite(values) & (values >= 0)).all():
        raise SurefootError(f"Give a weight of 0 or more for each of the {len(given)} episodes.")
    by_frames = {id(episode.observations): weight for episode, weight in zip(given, values, strict=True)}
    values = np.array([by_frames[id(episode.observations)] for episode in kept])
    if not values.any():
        raise SurefootError("Every episode that could be imitated has a weight of 0. Give some more.")
    return np.asarray(values[kept.owners])


def demonstrations(episodes: Episodes) -> Episodes:
    """The episodes worth imitating: all but the failures that no teacher has relabelled.

    A correction is a good demonstration, so a rescued episode counts by how it ended with the person's help.
    """
    if episodes.are_games:
        raise SurefootError(
            f"{episodes.source} holds a game's episodes, which have no chunks. Use `surefoot fit` or `train`."
        )
    shown = (episode.as_demonstration() for episode in episodes.without_faults())
    kept = [e for e in shown if not e.outcome.failed or e.plans is not None]
    if not kept:
        raise SurefootError(
            f"Every episode of {episodes.source} is labelled a failure, so there is nothing to imitate."
        )
    if len(kept) < len(episodes):
        announce(
            f"Leaving out {len(episodes) - len(kept)} of {len(episodes)} episodes, which failed or broke off."
        )
    return episodes.holding(kept)
