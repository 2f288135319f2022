"""One headless ViZDoom process, which writes only in a temporary folder and never outlives Python."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path
from typing import Any, NamedTuple

from surefoot.base.errors import import_extra
from surefoot.base.types import Array

WIDTH, HEIGHT = 320, 240
_BUTTONS = ("left", "right", "shoot")  # in the order of both scenarios' configurations
_VARIABLES = ("HEALTH", "SELECTED_WEAPON_AMMO", "POSITION_X", "POSITION_Y", "ANGLE")
_CLUTTER = ("DoomPlayer", "RocketSmokeTrail")


class Box(NamedTuple):
    """A visible object. Its centre is in pixels from the crosshair."""

    name: str
    right: int
    up: int
    width: int
    height: int


class Frame(NamedTuple):
    health: int
    ammo: int
    x: int
    y: int  # grows to the left of a player who faces 0
    facing: int  # degrees to the left, from −180 to 179
    boxes: tuple[Box, ...]


class Engine:
    def __init__(self, scenario: str, pictured: bool = False) -> None:
        vizdoom = import_extra("vizdoom", "doom")
        self._kill_count = vizdoom.GameVariable.KILLCOUNT
        self._game = game = vizdoom.DoomGame()
        game.load_config(str(Path(vizdoom.scenarios_path, f"{scenario}.cfg")))
        game.set_window_visible(False)
        game.set_labels_buffer_enabled(True)
        game.set_screen_resolution(vizdoom.ScreenResolution.RES_320X240)
        formats = vizdoom.ScreenFormat  # play reads no pixel, so it takes the cheapest
        game.set_screen_format(formats.RGB24 if pictured else formats.DOOM_256_COLORS8)
        game.set_render_weapon(False)
        game.set_episode_timeout(0)  # the game keeps the deadline
        game.set_available_game_variables([getattr(vizdoom.GameVariable, name) for name in _VARIABLES])

        cleanup = contextlib.ExitStack()
        self.close = weakref.finalize(self, cleanup.close)
        folder = tempfile.mkdtemp(prefix="surefoot-doom-")
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        cleanup.callback(game.close)
        with contextlib.chdir(folder):  # no setting moves the `_vizdoom` folder that the engine makes
            game.init()
        if sys.platform == "linux" and shutil.which("sh"):
            cleanup.callback(_guard(game.get_instance_id(), folder).communicate, b"\n")

    def restart(self, seed: int) -> None:
        self._game.set_seed(seed)
        self._game.new_episode()
        self._kills_before = self._game.get_game_variable(self._kill_count)

    def hold(self, move: str, ticks: int) -> bool | None:
        """True after a kill, False if the scenario ended without one, and otherwise None.

        ViZDoom advances one tick at a time, draws only the last, and stops early when the scenario ends,
        as both do at a kill.
        """
        self._game.make_action([move == button for button in _BUTTONS], ticks)
        if self._game.get_game_variable(self._kill_count) > self._kills_before:
            return True
        return False if self._game.is_episode_finished() else None

    def picture(self) -> Array | None:
        """(HEIGHT, WIDTH, 3) the screen of a `pictured` engine. None once the scenario has ended."""
        state = self._game.get_state()
        return None if state is None else state.screen_buffer.copy()

    def frame(self) -> Frame:
        state = self._game.get_state()
        health, ammo, x, y, angle = map(round, state.game_variables.tolist())
        boxes = sorted(_box(label) for label in state.labels if label.object_name not in _CLUTTER)
        return Frame(health, ammo, x, y, (angle + 180) % 360 - 180, tuple(boxes))


def _box(label: Any) -> Box:
    right, up = label.x + (label.width - WIDTH) // 2, (HEIGHT - label.height) // 2 - label.y
    return Box(label.object_name, right, up, label.width, label.height)


def _guard(instance: str, folder: str) -> "subprocess.Popen[bytes]":
    """A shell that clears up if Python is killed, since the engine would wait for it for ever.

    A line on its input dismisses it; the end of its input, with no line, means that Python has gone.
    """
    engines = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if f"\0+viz_instance_id\0{instance}\0".encode() in command.read_bytes():
                engines.append(command.parent.name)
    script = f'read line || {{ kill -9 {" ".join(engines)}; rm -rf "$@"; }}'
    litter = [folder, *map(str, Path("/dev/shm").glob(f"ViZDoom*{instance}"))]
    return subprocess.Popen(
        ["sh", "-c", script, "surefoot-doom-guard", *litter],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
