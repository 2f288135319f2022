"""How the built-in tasks are drawn."""

from surefoot.episodes.model import Episode
from surefoot.tasks.drawings.boards import MazeDrawing, SnakeDrawing
from surefoot.tasks.drawings.pusht import PushTDrawing
from surefoot.tasks.drawings.shapes import Drawing
from surefoot.tasks.drawings.slalom import SlalomDrawing


def drawing_of(episode: Episode) -> Drawing | None:
    """None for a task that has no drawing of its own, or an episode that does not name its task."""
    match episode.origin and episode.origin.env.rpartition(":")[2], episode.observations.shape[1]:
        case "surefoot/Slalom-v0", 2:
            return SlalomDrawing(episode)
        case "gym_pusht/PushT-v0", 5:
            return PushTDrawing(episode)
        case "surefoot/Maze-v0", _ if episode.views:
            return MazeDrawing(episode)
        case "surefoot/Snake-v0", _ if episode.views:
            return SnakeDrawing(episode)
    return None
