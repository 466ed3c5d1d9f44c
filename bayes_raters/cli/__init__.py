"""The ``bayes-raters`` command. docs/command-line.md is its manual.

Models and pandas are reached through ``br``, on first use, so that ``--help`` loads neither.
"""

import sys
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from typing import Annotated

import typer
from typer import Option

import bayes_raters as br
from bayes_raters.cli.commands import COMMANDS
from bayes_raters.cli.messages import plain_warnings, say
from bayes_raters.cli.processes import own_the_process
from bayes_raters.cli.results import show
from bayes_raters.cli.sources import with_source_flags
from bayes_raters.common.errors import InputError

app = typer.Typer(
    help="Learn from raters who disagree. Start with: compare RATINGS --report report.html",
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
for panel, commands in COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(with_source_flags(command))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A user's mistake is one line on stderr."""
    if arguments is None:
        arguments = sys.argv[1:]
        own_the_process()
    try:
        with plain_warnings():
            return app(arguments or ["--help"], "bayes-raters", standalone_mode=False) or 0
    except KeyboardInterrupt:
        return 130
    except typer.TyperException as error:
        say(f"Error: {error.format_message()} See --help.")
        return error.exit_code
    except InputError as error:
        say(f"Error: {error}")
    except BrokenExecutor:
        say("Error: A worker was stopped, most likely for want of memory. Try --n-jobs 1.")
    except MemoryError:
        say("Error: Out of memory. Use fewer ratings, features, draws or --n-jobs.")
    except OSError as error:
        say(f"Error: {error}")
        try:
            sys.stdout.flush()
        except OSError:  # Or Python would try again as it exits, and print a traceback.
            with suppress(OSError):
                sys.stdout.close()
    return 1


def _show_version(wanted: bool) -> None:
    if wanted:
        show(f"bayes-raters {br.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass
