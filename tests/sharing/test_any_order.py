"""Any order of edits, exchanges, outages, kills and rewinds ends in one state."""

import os
import random
from contextlib import nullcontext, suppress

import pytest

from cub.sharing import exchange
from cub.sharing.remote import Remote
from cub.store.shared import Shared
from support import git
from team import state

SEEDS = int(os.environ.get("CUB_TEST_SEEDS", "3"))
STEPS = 70
BRANCH = "refs/heads/cub/backlog"
# Every step of an exchange or a claim that leaves something behind, here or on the remote.
EFFECTS = [(Remote, "_call"), (Remote, "_git"), (Shared, "note"), (exchange, "append")]


class Killed(BaseException):
    pass


def kill_after(count, patch):
    left = [count]

    def deadly(function):
        def call(*args, **named):
            result = function(*args, **named) if left[0] else None
            left[0] = max(0, left[0] - 1)
            if not left[0]:
                raise Killed
            return result

        return call

    for owner, name in EFFECTS:
        patch.setattr(owner, name, deadly(getattr(owner, name)))


class Play:
    def __init__(self, team, chance):
        self.team, self.chance = team, chance
        self.tasks = [team.first.create(f"Start {number}") for number in range(5)]
        self.clones = dict(zip(("dev", "ann", "bob"), team.start("ann", "bob"), strict=True))
        self.notes, self.holders, self.tips = [], {}, []

    def create(self, name, clone):
        self.tasks.append(clone.create(f"By {name}"))

    def note(self, name, clone):
        task, text = self.chance.choice(clone.ids("list")), f"note {len(self.notes)}."
        clone.ok("task", "update", task, "--notes", text, "-p", self.chance.randrange(5))
        self.notes.append((task, text))

    def claim(self, name, clone):
        task = self.chance.choice(self.tasks[:5])
        result = clone("task", "claim", task)
        if result.code == 0 and "unconfirmed" not in result.err:
            assert task not in self.holders, f"{name} and {self.holders[task]} both have {task}"
            self.holders[task] = name

    def release(self, name, clone):
        for task in [key for key, holder in self.holders.items() if holder == name][:1]:
            clone.ok("task", "release", task)
            del self.holders[task]

    def sync(self, name, clone):
        clone("sync")

    def rewind(self):
        self.tips += git(self.team.bare, "for-each-ref", "--format=%(objectname)", BRANCH).split()
        if self.chance.random() < 0.08:
            tip = self.chance.choice(["", *self.tips])
            git(self.team.bare, "update-ref", *([BRANCH, tip] if tip else ["-d", BRANCH]))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_all_clones_end_alike_with_no_edit_lost_and_no_task_claimed_twice(team, seed):
    play = Play(team, chance := random.Random(seed))
    for _ in range(STEPS):
        actions = [play.create, play.note, play.claim, play.release, play.sync]
        [action] = chance.choices(actions, [1, 3, 4, 2, 5])
        outage = team.down() if chance.random() < 0.15 else nullcontext()
        with outage, pytest.MonkeyPatch.context() as patch, suppress(Killed):
            if action in (play.claim, play.sync) and chance.random() < 0.3:
                kill_after(chance.randint(1, 12), patch)
            action(*chance.choice(list(play.clones.items())))
        play.rewind()
    for clone in [*play.clones.values()] * 3:
        clone.ok("sync")

    first, *others = map(state, [*play.clones.values(), team.clone("new")])
    assert others == [first] * 3
    tasks = first[0]
    assert sorted(tasks) == sorted(play.tasks)
    kept = [(key, note) for key, fields in tasks.items() for note in fields["notes"]]
    assert sorted(kept) == sorted(play.notes)
    assert all(len(fields["claimants"]) <= 1 for fields in tasks.values())
    assert {key: tasks[key]["assignee"] for key in play.holders} == play.holders
