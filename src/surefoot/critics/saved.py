"""Making a critic from its settings, and opening a saved one."""

from pathlib import Path

from surefoot.base.errors import SurefootError
from surefoot.base.folders import kind_of, open_folder
from surefoot.base.importing import find, require_trusted
from surefoot.base.networks import pick_device, seeded
from surefoot.base.types import Location
from surefoot.base.weights import read_weights, restoring
from surefoot.critics.critic import WEIGHTS, Critic
from surefoot.critics.games.model import load_game_model
from surefoot.critics.numeric import NumericCritic
from surefoot.critics.settings import CriticSettings
from surefoot.episodes.frames import cameras_of


def new_critic(settings: CriticSettings, device: str) -> Critic:
    kind = find(require_trusted(settings.source)) if settings.source else NumericCritic
    if not (isinstance(kind, type) and issubclass(kind, Critic)):
        raise SurefootError(f"{settings.source} is no critic. Make it a subclass of surefoot.Critic.")
    with seeded(settings.training.seed):
        critic = kind(settings)
    critic.cameras = cameras_of(critic)
    return critic.to(pick_device(device))


def restore_critic(saved: CriticSettings | str, folder: Path, name: str, device: str) -> Critic:
    """The inverse of `Critic.save_into`."""
    if isinstance(saved, str):
        return load_game_model(folder / saved, device)
    critic = new_critic(saved, device)
    critic.load(read_weights(folder / f"{name}.safetensors"))
    return critic.eval()


def load_critic(path: Location, device: str = "cpu") -> Critic:
    """Open a critic or a game model that `train` saved."""
    if kind_of(path) == "game model":
        return load_game_model(path, device)
    settings = open_folder(path, "critic", CriticSettings)
    with restoring(path):
        return restore_critic(settings, Path(path), Path(WEIGHTS).stem, device)
