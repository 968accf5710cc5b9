"""The command line. The command `foo-bar` is `command` in `cli/foo_bar.py`, imported only when asked for."""

import importlib
import logging
import os
import pkgutil
import sys
from typing import Any

import click

from coderung.errors import CoderungError, SettingsError


class Commands(click.Group):
    """Finds the commands, and turns the errors that a user can mend into a message and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__))
        return sorted(name for name in names if self.get_command(ctx, name))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in pkgutil.iter_modules(__path__):
            if module.name.replace("_", "-") == cmd_name:
                return getattr(importlib.import_module(f"{__name__}.{module.name}"), "command", None)
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # Listed under their modules' names, since every command's function has the same one.
        commands = ((name, self.get_command(ctx, name)) for name in self.list_commands(ctx))
        with formatter.section("Commands"):
            formatter.write_dl([(name, found.get_short_help_str(80)) for name, found in commands if found])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not args[0].startswith("-") and not self.get_command(ctx, args[0]) and not ctx.resilient_parsing:
            ctx.fail(f'There is no command "{args[0]}". Choose from: {", ".join(self.list_commands(ctx))}.')
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CoderungError as error:
            failure = click.ClickException(str(error))
            failure.exit_code = 2 if isinstance(error, SettingsError) else 1  # type: ignore[misc]
            raise failure from error
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone
        except OSError as error:
            place = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes) else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error


class StandardError(logging.Handler):
    """Writes to whatever is standard error at the time, which a progress bar or a test may have replaced."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            print(self.format(record), file=sys.stderr, flush=True)
        except OSError:
            self.handleError(record)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="coderung", prog_name="coderung")
def main() -> None:
    """Give short survey answers a code from a hierarchical classification."""
    log = logging.getLogger("coderung")
    log.setLevel(logging.INFO)
    log.handlers = [StandardError()]
