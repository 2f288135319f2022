"""Each job on the slalom, through the command line and through Python, and a request to the server.

Each is run once, as a user would. The command's time includes starting Python and writing the output; the
function's includes only the imports that it makes itself.
"""

from functools import partial
from uuid import uuid4

from . import Done, Row, command, scratch
from ._agents import SLALOM, made

SIZES = {"40 episodes": 40, "400 episodes": 400}
UPDATES = 200  # of a critic


def recordings(size):
    import surefoot

    return made(f"recordings-{size}", lambda path: surefoot.write(surefoot.record(SLALOM, size), path))


def agent(size):
    import surefoot

    return made(f"agent-{size}", lambda path: surefoot.fit(recordings(size), horizon=8).save(path))


def rollouts(size, seed=0):
    import surefoot

    def make(path):
        gusty = surefoot.Environment(SLALOM, {"gust": 0.1})
        surefoot.write(surefoot.rollout(agent(size), gusty, size, seed=seed, workers=1).played, path)

    return made(f"rollouts-{size}-{seed}", make)


def critic(size):
    import surefoot

    return made(f"critic-{size}", lambda path: surefoot.train(rollouts(size), steps=20).critic.save(path))


def jobs(n):
    """For each verb: what it reads, the command's other words, and the function's other arguments."""
    out, play = [scratch() / f"output-{uuid4()}"], ("--env", SLALOM, "--episodes", n)
    return {
        "record": ([], (*play, "--out", *out), {"env": SLALOM, "episodes": n}),
        "inspect": ([recordings], (), {}),
        "fit": ([recordings], ("--out", *out), {}),
        "advise": ([recordings], (), {}),
        "rollout": ([agent], (*play, "--out", *out), {"env": SLALOM, "episodes": n}),
        "sweep": (
            [agent],
            (*play, "--horizon", "1,8,12"),
            {"env": SLALOM, "episodes": n, "horizons": [1, 8, 12]},
        ),
        "replay": ([rollouts], (), {}),
        "train": ([rollouts], ("--steps", UPDATES, "--output-dir", *out), {"steps": UPDATES}),
        "attach": ([agent, critic], ("--out", *out), {}),
        "score": ([critic, partial(rollouts, seed=1)], (), {}),
    }


def prepare(verb, size):
    return [make(size) for make in jobs(size)[verb][0]]


def through_shell(verb, size):
    inputs = ["--input"] * (verb == "train") + prepare(verb, size)
    return partial(command, verb, *inputs, *jobs(size)[verb][1], "--json")


def through_python(verb, size):
    import surefoot

    return partial(getattr(surefoot, verb), *prepare(verb, size), **jobs(size)[verb][2])


def visited(size):
    import surefoot

    return surefoot.read(rollouts(size)).observations[:1000]


def through_server(size):
    """Over loopback, with a client on the same process's other thread."""
    from websockets.sync.client import connect

    import surefoot
    from surefoot.base import wire

    states = visited(size)
    with (
        surefoot.serve(agent(size), port=0) as server,
        connect(f"ws://127.0.0.1:{server.port}", compression=None, proxy=None) as connection,
    ):
        connection.recv()

        def job():
            for state in states:
                connection.send(wire.pack({"state": state}))
                assert len(wire.unpack(connection.recv())["actions"]) == 8
            return Done(len(states))

        yield job


def in_process(size):
    import surefoot

    loaded, states = surefoot.load(agent(size)), visited(size)
    loaded.reset(seed=0)

    def job():
        for state in states:
            loaded.decide(state)
        return Done(len(states))

    return job


ROWS = [
    *(
        Row(
            f"job-{verb}",
            f"`surefoot {verb}`, slalom",
            partial(through_shell, verb),
            SIZES,
            partial(through_python, verb),
            f"`surefoot.{verb}()`",
            prepare=partial(prepare, verb),
            repeats=1,
            warm_up=False,
        )
        for verb in (
            "record",
            "inspect",
            "fit",
            "advise",
            "rollout",
            "sweep",
            "replay",
            "train",
            "attach",
            "score",
        )
    ),
    Row(
        "job-serve",
        "A request for 8 steps to `serve`, slalom",
        through_server,
        SIZES,
        in_process,
        "`agent.decide`",
        prepare=rollouts,
        unit="request",
        repeats=3,
    ),
]
