import pytest

from cub.research.kinds import kind_of, purpose_of


@pytest.mark.parametrize(
    ("purpose", "kind", "paths"),
    [
        (
            "test",
            "test",
            "a_test.go a.test.ts a.spec.js src/test/A.java ATest.java tests/a.rs a.bats",
        ),
        (
            "test",
            "test",
            r"test_a.py a_spec.rb src/__tests__/a.js conftest.py Api.Tests\A.cs cypress/login.js",
        ),
        ("test", "aside", "tests/data.json"),
        (
            "source",
            "source",
            "latest.py Contest.java contest/a.py testimony.js src/com/example/A.java",
        ),
        ("source", "source", "pkg/build/a.go a/spec.py src/spec/parser.py dependency_spec.py"),
        ("source", "other", "requirements.txt requirements/dev.txt CMakeLists.txt api-spec.yaml"),
        ("source", "aside", "examples/a.py a/_vendor/b.py a.d.ts docs/conf.py"),
        ("docs", "docs", "README CHANGELOG.md docs/a.html changelog/123 notes.txt"),
    ],
)
def test_research_and_the_specialists_see_a_file_alike(purpose, kind, paths):
    found = {path: (purpose_of(path), kind_of(path, "")) for path in paths.split()}
    assert found == dict.fromkeys(paths.split(), (purpose, kind))
