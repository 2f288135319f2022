"""Recordings and agents that several rows use, made once in the run's scratch folder."""

from . import public_data, scratch

SLALOM = "surefoot/Slalom-v0"
PUSHT = "gym_pusht:gym_pusht/PushT-v0"
BANDWIDTH = 0.02
DATA = ("SUREFOOT_TEST_DATA",)


def made(name, make):
    """The folder of that name, which `make(path)` writes if it is not there yet."""
    if not (path := scratch() / name).exists():
        make(path)
    return path


def bench_data(_=None):
    """The slalom bench: tagged DAgger recordings, about 14,000 frames."""
    import surefoot

    def make(path):
        surefoot.write(surefoot.record(SLALOM, 80, dagger=4, tags=True, bandwidth=BANDWIDTH), path)

    return made("slalom-bench", make)


def bench_agent(_=None):
    import surefoot

    settings = {"bandwidth": BANDWIDTH, "route_tags": True, "horizon": 12}
    return made("slalom-agent", lambda path: surefoot.fit(bench_data(), **settings).save(path))


def pusht_agent(head, episodes=None):
    """The flow head is hardly trained, which changes none of its cost."""
    import surefoot

    def make(path):
        data = surefoot.read(public_data("pusht.zarr"))
        settings = {"horizon": 1} if head == "kernel" else {"updates": 200, "device": "cpu"}
        surefoot.fit(data.holding(data.items[:episodes]), preset="pusht", head=head, **settings).save(path)

    return made(f"pusht-{head}-{episodes}", make)
