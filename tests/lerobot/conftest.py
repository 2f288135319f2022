import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent / "simulation"))


def pytest_pycollect_makemodule(module_path, parent):
    return None if find_spec("lerobot") else Unavailable.from_parent(parent, path=module_path)


class Unavailable(pytest.Module):
    def collect(self):
        pytest.skip("LeRobot needs Python 3.12 and an environment of its own: run .ci/lerobot")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The output folder of lerobot-train for a kind of policy, with a camera of that size or none."""
    from slalom_training import record, train

    folder = tmp_path_factory.mktemp("lerobot")

    def checkpoint(kind, camera=0):
        data, out = folder / f"data-{camera}", folder / f"{kind}-{camera}"
        if not data.exists():
            record(data, 2, camera, steps=24) if camera else record(data, 20)
        steps, batch_size = (600, 32) if (kind, camera) == ("act", 0) else (2, 2)
        return out if out.exists() else train(data, out, kind, steps, batch_size)

    return checkpoint
