import torch

from surefoot.critics.text.model import TextModel
from surefoot.critics.text.paths import Question
from surefoot.critics.text.settings import TextSettings

TEXTS = [f"Heading east, food {x},{x * 7 % 12}\n# # o x .\nSteps left: {3 * x}" for x in range(12)]


def create(texts=TEXTS):
    return TextModel.create(TextSettings(backbone="small"), texts)


def split(model, text):
    tokenizer = model.reader.tokenizer
    return [tokenizer.decode([token]) for token in tokenizer.encode(text)]


def test_phrases_merge_while_numbers_and_cells_stay_apart(tmp_path):
    model = create()
    model.save_into(tmp_path)
    for each in (model, TextModel.restore(model.settings, tmp_path)):
        assert split(each, "Heading east, food 817,-45\n# # o x .\nSteps left: 12345") == [
            *("Heading east, ", "food ", "817", ",", "-45"),
            *("\n# ", "# ", "o ", "x ", ".\n"),
            *("Steps left: ", "123", "45"),
        ]


def test_each_fixed_phrase_is_one_token():
    tree = create(texts=()).reader.tree(Question("7", "boolean", (("1", "2"),)))
    assert len(tree.trunk) == 3  # the heading, 7, and a line break
    assert len(tree.branches[0]) == 8  # the instructions, the five bytes of "1: 2\n", the claim, and EOS


def test_the_tokenizer_depends_on_the_texts_and_not_on_their_order():
    first, second = (create(texts).reader.tokenizer.backend_tokenizer for texts in (TEXTS, TEXTS[::-1]))
    assert first.to_str() == second.to_str()


def test_near_numbers_start_with_near_embeddings():
    model = create()
    numbers = model.reader.tokenizer.convert_tokens_to_ids(["100", "110", "200", "-100"])
    embeddings = model.backbone.embed_tokens.weight[numbers]
    same, near, further, opposite = (embeddings - embeddings[0]).norm(dim=1).tolist()
    assert same < near < further < opposite


def test_it_stays_under_a_million_parameters_whatever_the_texts():
    letters = torch.randint(26, (4000, 8), generator=torch.Generator().manual_seed(0)) + ord("a")
    model = create([bytes(word).decode() for word in letters.tolist()])
    assert sum(values.numel() for values in model.parameters()) < 1_000_000
