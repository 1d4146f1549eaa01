import json
import sys

import pytest

from cub.base.paths import user_cache
from cub.match import embeddings
from cub.match.candidate import Candidate
from cub.match.matcher import load_matcher
from cub.match.words import is_typo, terms, words

CATALOGUE = [
    Candidate("db-tuner", "Finds slow SQL queries and adds indexes."),
    Candidate("translator", "Translates the interface into other languages."),
    Candidate("releaser", "Tags a version and publishes the package.", keywords=["changelog"]),
]


def best(text, candidates=CATALOGUE, embeddings=False):
    return load_matcher(candidates, embeddings).rank(text)[0]


def test_identifiers_split_into_words():
    assert words("parseHTTPHeader parse_http_header") == ["parse", "http", "header"] * 2
    assert words("What\u2019s the café's URLs") == ["whats", "the", "cafés", "urls"]
    assert words("cafe\u0301") == ["café"]
    assert terms("the blocked tasks") == terms("blocking a task")


@pytest.mark.parametrize(
    ("typed", "near"),
    [
        ("blokced", True),
        ("blocced", False),
        ("blockked", True),
        ("blcked", True),
        ("blocke", False),
    ],
)
def test_a_typo_is_a_slip_and_not_another_word(typed, near):
    assert is_typo(typed, "blocked") is near


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("this query is slow", "db-tuner"),
        ("postgres is sluggish", "db-tuner"),
        ("we need it in German", "translator"),
        ("write the changelog", "releaser"),
    ],
)
def test_a_description_alone_is_enough(text, name):
    assert best(text).name == name


def test_evidence_is_the_words_that_count():
    matcher = load_matcher(CATALOGUE)
    assert matcher.evidence("zzz qqq", "releaser") == []
    assert set(matcher.evidence("please publish my package", "releaser")) == {"publish", "package"}


def test_an_edited_or_damaged_index_is_rebuilt():
    assert best("gardening").points == 0
    edited = [*CATALOGUE[:2], Candidate("releaser", "Gardening.")]
    assert best("gardening", edited).name == "releaser"
    for path in (user_cache() / "matchers").iterdir():
        path.write_bytes(path.read_bytes()[:-40])
    assert best("gardening", edited).confidence > 0.9


@pytest.mark.parametrize("missing", ["package", "model"])
def test_missing_embeddings_are_named_and_skipped(cub, monkeypatch, missing):
    if missing == "package":
        monkeypatch.setitem(sys.modules, "numpy", None)
    else:
        pytest.importorskip("onnxruntime")
    embeddings.load_encoder.cache_clear()
    cub.configure({"routing": {"embeddings": str(cub.root / "nowhere")}})
    result = cub("briefs", "match", "--offline", "--json", "fix the crash")
    assert json.loads(result.out)["choice"] == "bug-brief"
    assert "Going on without them" in result.err
    assert ("CUB_EXTRA" if missing == "package" else "has no tokenizer.json") in result.err


def test_embeddings_match_by_meaning():
    pytest.importorskip("onnxruntime", reason="the embeddings extra is not installed")
    text = "our users in Lisbon cannot understand the labels"
    match = best(text, embeddings=True)
    assert match.name == "translator"
    assert match.points > best(text).points
