import pytest
import torch
import transformers

from surefoot.critics.text.model import TextModel
from surefoot.critics.text.paths import Question
from surefoot.critics.text.settings import TextSettings

MOVES = (("north", "one cell up"), ("east", "one cell to the right, past the door"), ("wait", "stay"))
QUESTIONS = [
    Question("At (3, 4). Goal (10, 1).\n#.#\n#@.\n###", "choice", MOVES),
    Question("Food at (0, 7).", "boolean", MOVES),
    Question("A monster at 160, and 26 rounds left.", "boolean", MOVES[1:2]),
    Question("At (1, 1).", "choice", MOVES[:2]),
    Question("", "choice", MOVES[2:]),
]
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.2,  # sharp attention, so that a wrong mask or position shows
    "bos_token_id": 0,
    "eos_token_id": 0,
    "pad_token_id": None,
}


@pytest.fixture
def questions():
    return list(QUESTIONS)


@pytest.fixture(scope="session")
def make_small():
    def make(seed=0, **settings):
        texts = [piece for question in QUESTIONS for path in question.paths() for piece in path]
        return TextModel.create(TextSettings(backbone="small", **settings), texts, seed)

    return make


@pytest.fixture(scope="session")
def make_backbone(tmp_path_factory, make_small):
    """Saves a tiny model of some architecture as its publisher would, and returns the folder's name."""
    tokenizer = make_small().reader.tokenizer

    def make(architecture, auto=transformers.AutoModelForCausalLM, **options):
        folder = tmp_path_factory.mktemp(architecture)
        config = transformers.AutoConfig.for_model(architecture, vocab_size=len(tokenizer), **SIZES | options)
        with torch.random.fork_rng():
            torch.manual_seed(0)
            auto.from_config(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return str(folder)

    return make
