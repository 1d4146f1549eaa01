"""What in a task's change needs a person's eye, whatever its checks say."""

import re

from cub.base.text import first_few
from cub.research.kinds import is_lock_file
from cub.run.check_files import is_manifest
from cub.run.state import TaskState

NAMED = 10
URGENT = ("old_checks", "flaky", "unread")  # kinds of remark
_CI = re.compile(
    r"\.(github|circleci|buildkite|woodpecker|ci|husky|gitea|forgejo)/|(.*/)?(Jenkinsfile$"
    r"|\.(gitlab-ci|travis|drone|pre-commit-config)\.ya?ml$|(azure|bitbucket)-pipelines\.ya?ml$)"
)
_DEPENDENCIES = re.compile(
    r"(^|/)((requirements|constraints)[\w/-]*\.(txt|in)|setup\.py|Pipfile|go\.mod|Gemfile|pom\.xml"
    r"|build\.gradle(\.kts)?|composer\.json|mix\.exs|\.gitmodules|\.npmrc)$"
)


def needs_an_eye(task: TaskState) -> list[str]:
    if task.stage != "done":
        return []
    manifests = [
        path
        for path in task.files
        if is_lock_file(path) or is_manifest(path) or _DEPENDENCIES.search(path)
    ]
    lists = {
        "Tests deleted or skipped": task.tests_removed,
        "It changes CI or hooks": list(filter(_CI.match, task.files)),
        "It may change dependencies": manifests,
    }
    remarks = [task.remarks[kind] for kind in URGENT if kind in task.remarks]
    return remarks + [f"{what}: {first_few(some, NAMED)}." for what, some in lists.items() if some]
