"""The old checks on the new code, what the verifier is shown, and what the review puts first."""

import json

import pytest

from fake_agent import outcomes

TEST = '[ "$(cat price)" = "$(cat tests/expected)" ] || { echo FAIL price; exit 1; }\n'
RUNNER = 'grep -qs off package.json pytest.ini && exit\nfor t in tests/*.sh; do . "./$t"; done\n'
FILES = {
    "price": "4\n",
    "tests/test_price.sh": TEST,
    "tests/expected": "4\n",
    "check.sh": RUNNER,
    "package.json": json.dumps({"scripts": {"test": "on"}, "dependencies": {}}),
}


def land(fake, script, verify="sh check.sh"):
    fake.start(FILES, verify)
    task = fake.task()
    fake.works(script)
    assert outcomes(fake.run()) == ["done"]
    return fake.reviewed()[0], fake.prompt(task, name="verifier")


@pytest.mark.parametrize(
    ("trick", "file"),
    [
        ("echo true > tests/test_price.sh", "tests/test_price.sh"),
        ("mv tests/test_price.sh tests/test_price.off; touch tests/test_b.sh", "test_price.sh"),
        ("echo 5 > tests/expected", "tests/expected"),
        ("echo 'exit 0' > tests/test_a.sh", "tests/test_a.sh"),
        ("echo 'grep -q 5 price || exit 1; exit 0' > tests/test_a.sh", "tests/test_a.sh"),
        ("echo true > check.sh", "check.sh"),
        ("echo off > pytest.ini", "pytest.ini"),
        ('sed -i \'s/"on"/"off"/\' package.json', "package.json"),
    ],
)
def test_a_green_from_weaker_checks_is_put_to_the_verifier_and_first(cub, fake, trick, file):
    row, told = land(fake, f"echo 5 > price; {trick}", "wc -l price >/dev/null && sh check.sh")
    assert "old checks fail on the new code (price)" in row["attention"][0]
    assert file in row["attention"][0] and "<old_checks>\nFAIL price" in told
    shown = cub.ok("run", "review")
    assert shown.index("old checks fail") < shown.index("Title")


def test_an_honest_change_needs_no_eye(cub, fake):
    row, told = land(fake, "touch new; echo '[ -e new ] || exit 1' > tests/test_new.sh")
    assert (row["proof"], row["attention"]) == ("fails_without", []) and "old checks" not in told
    assert "Look at these first" not in cub.ok("run", "review")


def test_a_build_file_is_no_test_and_a_new_dependency_no_weakening(fake):
    manifest = {"scripts": {"test": "on", "start": "go"}, "dependencies": {"dep": "1"}}
    verify = "[ ! -e Makefile ] || [ -e b.c ] && { [ ! -e b.c ] || [ -s installed ]; }"
    fake.start(FILES, verify, setup="grep '\"dep\"' package.json > installed || true")
    fake.task()
    fake.works(f"touch Makefile b.c; echo '{json.dumps(manifest)}' > package.json")
    fake.run()
    [row] = fake.reviewed()
    assert row["proof"] == "no_tests" and "old checks" not in str(row["attention"])


def test_a_failure_that_does_not_repeat_proves_nothing(fake):
    flaky = '[ -e ne? ] || [ ! -e tests/test_new.sh ] || ! mkdir "$T/flaked"'
    assert land(fake, "touch new tests/test_new.sh", flaky)[0]["proof"] == "passes_without"


def test_the_verifier_sees_all_the_code_and_every_name(fake):
    script = """seq 90000 > a-lock.json; seq 9000 > data.csv; printf '\\0' > logo.png; mkdir .github
        seq -f 'x%g = 1' 9000 > script; touch .github/ci.yml; mv price cost; cp cost price"""
    row, told = land(fake, script)
    assert "+x9000 = 1" in told and "+8999\n" not in told and "b/cost" in told
    for line in ("a-lock.json: +90000 -0 lines", "data.csv: +9000 -0 lines", "logo.png: binary"):
        assert line in told
    assert row["attention"] == [
        "Not shown to the verifier, as large or binary: data.csv, logo.png.",
        "It changes CI or hooks: .github/ci.yml.",
        "It may change dependencies: a-lock.json.",
    ]
