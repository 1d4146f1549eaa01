"""What all commands share: the project option, the three views and questions to the user."""

import json
import os
import sys
from collections.abc import Callable
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

import click

from cub.base.errors import MisuseError, printable
from cub.store.project import Project, find_project, require_project
from cub.store.settings import Settings, load_settings

Command = Callable[..., None]

PROJECT_DIR = "cub.project_dir"


class Call:
    """One run of one command. It is the first argument of every command function."""

    def __init__(self, as_json: bool = False, agent: bool = False, whole: bool = False) -> None:
        self.context = click.get_current_context()
        self.project_dir: Path | None = self.context.meta.get(PROJECT_DIR)
        self.agent = agent
        self.json = as_json and not agent
        self.whole = whole

    @cached_property
    def project(self) -> Project:
        """The project. Using this outside one is the error that says how to start."""
        return require_project(self.project_dir)

    @cached_property
    def project_if_any(self) -> Project | None:
        return find_project(self.project_dir)

    @cached_property
    def settings(self) -> Settings:
        """The project's settings, or the defaults outside one."""
        return self.project_if_any.settings if self.project_if_any else load_settings(None)

    @property
    def interactive(self) -> bool:
        return sys.stdin.isatty() and sys.stdout.isatty() and not (self.agent or self.json)

    def show(self, view: str, result: object, /, **values: object) -> None:
        """Print a result. The template `views/<view>.j2` gets it as `result`, beside `values`."""
        if self.json:
            click.echo(json.dumps(result, default=lambda record: record.as_json()))
            return
        from cub.base import render

        values["result"] = result
        if self.agent:
            command, reserve = self.context.command_path, self.context.obj or 0
            text = render.for_agent(
                view, values, command=command, whole=self.whole, reserve=reserve
            )
        else:
            colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
            text = render.for_people(view, values, whole=self.whole, colour=colour)
        click.echo(text)

    def confirm(self, question: str, flag: str = "--yes") -> None:
        """Go on only if the user agrees. Without a terminal, name the flag that agrees."""
        if not self.interactive:
            raise MisuseError(f"{question} There is no terminal to ask on: pass {flag} to agree.")
        click.confirm(printable(question), abort=True, err=True)


def _keep_project_dir(context: click.Context, _: click.Parameter, value: Path | None) -> None:
    if value:
        context.meta[PROJECT_DIR] = value


project_dir_option = click.option(
    "--project-dir",
    type=click.Path(path_type=Path),
    metavar="DIR",
    expose_value=False,
    callback=_keep_project_dir,
    help="Use this project, not the one around the current folder.",
)
_json = click.option("--json", "as_json", is_flag=True, help="Print the complete result as JSON.")
_agent = click.option("--agent", is_flag=True, help="Print compact Markdown for a model.")
_whole = click.option("--all", "--full", "whole", is_flag=True, help="Cut no rows and no text.")


def with_call(function: Command) -> Command:
    """Give a command `--project-dir` and a `Call`. Put it below the command's own options."""

    @wraps(function)
    def command(**options: Any) -> None:
        views = {key: options.pop(key) for key in ("as_json", "agent", "whole") if key in options}
        function(Call(**views), **options)

    return project_dir_option(command)


def reports(function: Command) -> Command:
    """`with_call`, and the options that choose a view."""
    return _whole(_json(_agent(with_call(function))))
