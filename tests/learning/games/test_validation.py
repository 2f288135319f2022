"""Nothing trains on what breaks a rule, and nothing altered is opened."""

import hashlib
import json
import shutil
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import surefoot
from surefoot import Outcome, QuestionSet, SurefootError

pytestmark = pytest.mark.usefixtures("single_thread")


def decided(episode, **fields):
    return replace(episode, decisions=replace(episode.decisions, **fields))


def thinned(episode):
    """Every second decision."""
    decisions = {name: values[::2] for name, values in vars(episode.decisions).items()}
    frames = {name: getattr(episode, name)[::2] for name in ("observations", "actions", "rewards", "views")}
    return replace(decided(episode, **decisions), **frames)


BROKEN = {
    "no episode may be cut short": lambda e: replace(e, outcome=Outcome.ABORT),
    "one continuation policy": lambda e: replace(e, policy="another"),
    "probabilities must sum to 1": lambda e: decided(e, probabilities=e.decisions.probabilities * 0.9),
    "only offered moves": lambda e: decided(e, probabilities=e.decisions.probabilities * 0 + 0.25),
    "must be the one that was played": lambda e: decided(e, played=(e.decisions.played + 1) % 4),
    "must follow from its last step": lambda e: replace(e, outcome=Outcome.TIMEOUT),
    "every decision must be kept": thinned,
    "teacher's probabilities must sum to 1": lambda e: replace(
        e, views=replace(e.views, teaching=e.views.offered * 2.0)
    ),
    "same moves and number of facts": lambda e: replace(
        e, views=replace(e.views, facts=e.views.facts[..., 1:])
    ),
    "not a game's episode": lambda e: replace(e, views=None),
}


def with_one(episodes, alter):
    """The episodes with one won maze altered, and its name."""
    victim = next(e for e in episodes.items[1:] if e.outcome == "success")
    return episodes.holding(alter(e) if e is victim else e for e in episodes), victim.name


@pytest.mark.parametrize("rule", BROKEN)
def test_a_refusal_names_the_episode_and_the_rule(games_played, rule):
    episodes, name = with_one(games_played, BROKEN[rule])
    with pytest.raises(SurefootError, match=f"episode {name}.*{rule}"):
        surefoot.train(episodes, td_weight=0)


def test_a_layout_in_two_splits_is_refused(games_played, taught):
    held_out = next(e.case.layout for e in games_played if e.case.split == "test")
    leaky, name = with_one(taught, lambda e: replace(e, origin=e.case.but(layout=held_out)))
    with pytest.raises(SurefootError, match=f"{name}.*No layout may appear in two splits"):
        surefoot.questions(leaky)
    with pytest.raises(SurefootError, match=f"{name}.*No layout may appear in two splits"):
        surefoot.questions(games_played, retain=leaky.holding(e for e in leaky if e.case.split == "train"))


def test_every_decision_is_a_question_and_a_taught_episode_gives_at_most_24(
    game_questions, games_played, tmp_path
):
    game_questions.save(tmp_path / "q")
    tables = {file.stem: pq.read_table(file) for file in (tmp_path / "q").glob("*.parquet")}
    assert set(tables) == {"train", "dev", "calibration", "test", "ood"}
    counts = pa.concat_tables(tables.values()).group_by(["role", "episode"]).aggregate([([], "count_all")])
    outcome, policy = (
        {row["episode"]: row["count_all"] for row in counts.to_pylist() if row["role"] == role}
        for role in ("outcome", "policy")
    )
    assert outcome == {episode.name: len(episode) for episode in games_played}
    assert max(policy.values()) == 24
    assert QuestionSet.read(tmp_path / "q").digest() == game_questions.digest()


def test_retention_needs_a_teacher(games_played, game_questions):
    assert surefoot.validate(games_played)["policy_questions"] == 0
    for flags in ({"stage": "sft"}, {"retention_fraction": 0.25}):
        with pytest.raises(SurefootError, match="has no policy questions"):
            surefoot.validate(games_played, **flags)
    with pytest.raises(SurefootError, match="no teacher's probabilities"):
        surefoot.questions(games_played, retain=games_played)
    assert surefoot.questions(games_played, retain=game_questions).digest() == game_questions.digest()


def test_a_compact_checkpoint_is_refused_a_game_that_it_has_no_inputs_for(games_played, game_policy):
    fewer = games_played.holding(
        replace(e, views=replace(e.views, facts=e.views.facts[..., 1:])) for e in games_played
    )
    with pytest.raises(SurefootError, match="knows other moves or facts for maze"):
        surefoot.validate(fewer, init_checkpoint=game_policy)


def test_td_episodes_must_be_those_of_the_questions(game_questions, games_played, taught):
    assert surefoot.validate(game_questions, td_episodes=games_played)["episodes"] == len(games_played)
    with pytest.raises(
        SurefootError, match=f"episode {games_played[0].name}: each episode must match the hash"
    ):
        surefoot.validate(game_questions, td_episodes=taught)


def test_a_score_leaves_out_what_the_model_learnt_from(game_critic, games_played):
    test = [episode for episode in games_played if episode.case.split == "test"]
    both = surefoot.score(game_critic, games_played, splits=["train", "test"])
    assert (both.episodes, both.decisions) == (len(test), sum(map(len, test)))
    assert both.brier == surefoot.score(game_critic, games_played).brier
    with pytest.raises(SurefootError, match="not learnt from"):
        surefoot.score(game_critic, games_played, splits=["dev"])


@pytest.fixture(scope="module")
def saved(game_questions, games_played, game_critic, taught, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    game_questions.save(folder / "questions")
    surefoot.write(games_played, folder / "episodes")
    shutil.copytree(game_critic, folder / "compact")
    few = taught.holding(taught.items[:4])
    surefoot.train(few, backbone="small", steps=1, device="cpu").critic.save(folder / "text")
    return folder


OPENERS = {
    "questions": QuestionSet.read,
    "episodes": surefoot.read,
    "compact": surefoot.load,
    "text": surefoot.load,
}


@pytest.mark.parametrize("kind", OPENERS)
def test_one_altered_bit_in_any_file_is_caught(saved, kind, tmp_path):
    folder = shutil.copytree(saved / kind, tmp_path / kind)
    OPENERS[kind](folder)
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        content = file.read_bytes()
        middle = len(content) // 2
        file.write_bytes(content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :])
        with pytest.raises(SurefootError, match=r"damaged|altered|missing"):
            OPENERS[kind](folder)
        file.write_bytes(content)


def edit_manifest(folder, edit):
    manifest = json.loads((folder / "manifest.json").read_text())
    edit(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def sign_again(folder):
    def sign(manifest):
        manifest["files"] = {
            n: hashlib.sha256((folder / n).read_bytes()).hexdigest() for n in manifest["files"]
        }

    edit_manifest(folder, sign)


@pytest.mark.parametrize(
    "edit",
    [
        lambda manifest: manifest["files"].pop("best.safetensors"),
        lambda manifest: manifest["files"].pop("tokenizer/tokenizer.json"),
        lambda manifest: manifest["files"].update({"config.json": "0" * 64}),
        lambda manifest: manifest.update(version=0),
        lambda manifest: manifest.update(surefoot="episodes"),
    ],
)
def test_an_altered_manifest_is_caught(saved, edit, tmp_path):
    folder = shutil.copytree(saved / "text", tmp_path / "model")
    edit_manifest(folder, edit)
    with pytest.raises(SurefootError, match=r"manifest\.json|is needed"):
        surefoot.load(folder)


def test_an_altered_episode_is_caught_though_its_manifests_were_made_again(saved, games_played, tmp_path):
    folder = shutil.copytree(saved / "questions", tmp_path / "questions")
    altered, name = with_one(
        games_played, lambda e: replace(e, views=replace(e.views, states=e.views.states + "!"))
    )
    surefoot.write(altered, folder / "episodes", overwrite=True)
    sign_again(folder)
    with pytest.raises(SurefootError, match=f"episode {name}: each episode must match the hash"):
        surefoot.validate(folder)


def test_an_altered_target_is_caught_though_its_manifest_was_made_again(saved, tmp_path):
    folder = shutil.copytree(saved / "questions", tmp_path / "questions")
    table = pq.read_table(folder / "train.parquet")
    rows = table.to_pylist()
    rows[5]["target"] = [1 - rows[5]["target"][0]]
    pq.write_table(pa.Table.from_pylist(rows, table.schema), folder / "train.parquet")
    sign_again(folder)
    with pytest.raises(
        SurefootError, match=f"episode {rows[5]['episode']}, decision 5.*trace to its trajectory"
    ):
        surefoot.validate(folder)
