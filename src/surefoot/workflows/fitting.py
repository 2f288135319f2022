"""From demonstrations to an agent."""

from dataclasses import replace
from typing import Any, Literal

from surefoot.analysis.advice import advise_on
from surefoot.base.errors import SurefootError
from surefoot.base.progress import announce
from surefoot.base.types import Location
from surefoot.control.agent import Agent
from surefoot.control.guard import Guard
from surefoot.control.playing import Playing
from surefoot.encoding.actions import ActionKind
from surefoot.encoding.encoder import Encoder
from surefoot.encoding.preset import Preset
from surefoot.episodes.model import Episodes
from surefoot.policies.coverage import suited_head
from surefoot.policies.heads import fit_head
from surefoot.policies.proposer import FlowSettings, KernelSettings
from surefoot.tasks.presets import find_preset
from surefoot.workflows.inputs import AnyData, as_episodes


def fit(
    data: AnyData,
    *,
    head: Literal["kernel", "flow"] | None = None,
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
    seed: int = 0,
    device: str = "auto",
) -> Agent:
    """Fit a policy to the episodes that are not labelled as failures.

    What is not given comes from the preset, and then from the data; the horizon is the one that `advise`
    gives. `updates` belongs to the flow head, and `bandwidth`, `neighbours`, `plan` and `route_tags` to the
    kernel head, so giving one of them also names the head.
    """
    known = find_preset(preset).but(actions=actions, horizon=horizon)
    options: dict[str, dict[str, Any]] = {
        "kernel": {
            "bandwidth": bandwidth,
            "neighbours": neighbours,
            "plan": plan,
            "route_tags": route_tags or None,
        },
        "flow": {"updates": updates},
    }
    given = {
        kind: name for kind, values in options.items() for name, value in values.items() if value is not None
    }
    episodes = demonstrations(as_episodes(data))
    encoder = Encoder.fit(episodes, known)
    chosen = known.but(head=head or next(iter(given), None)).head or suited_head(episodes, encoder)
    for kind, name in given.items():
        if kind != chosen:
            raise SurefootError(
                f"--{name.replace('_', '-')} is a setting of the {kind} head, not of the {chosen} head."
            )
    settings = (KernelSettings if chosen == "kernel" else FlowSettings).checked(
        length=chunk, temperature=temperature, **options[chosen]
    )
    if chosen == "kernel":
        settings = settings.but(neighbours=neighbours or known.neighbours)
    else:
        settings = settings.but(pace=known.pace)
    if chunk is None and known.horizon:
        settings = settings.but(length=max(settings.length, known.horizon))
    if horizon is None and known.head not in (None, chosen):  # the preset's horizon is for the preset's head
        known = known.model_copy(update={"horizon": None})

    announce(f"The actions are {encoder.actions.kind}: {encoder.actions.reason}.")
    if episodes.unseen_cameras:
        announce(f"The policy does not see {', '.join(episodes.unseen_cameras)}. `inspect` says why.")
    agent = Agent(encoder, fit_head(settings, encoder, episodes, seed, device), Playing(horizon=1), 1)
    steps = known.horizon or advise_on(episodes, agent, seed=seed).horizon
    guard = Guard.of(episodes, encoder.actions)
    return replace(agent, playing=Playing(horizon=steps), fitted_horizon=steps, guard=guard)


def demonstrations(episodes: Episodes) -> Episodes:
    """The episodes worth imitating: all but the failures that no teacher has relabelled.

    A correction is a good demonstration, so a rescued episode counts by how it ended with the person's help.
    """
    if episodes.are_games:
        raise SurefootError(
            f"{episodes.source} holds a game's episodes, which have no chunks. Use `surefoot train`."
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
