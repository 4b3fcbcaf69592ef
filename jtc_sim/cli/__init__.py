"""The jtc-sim command. Commands import what they need when run, so that --help is quick."""

import io
import os
import sys

import typer

from jtc_sim.cli import bench, frames, running, studies, table
from jtc_sim.schema.collector import spare_old_objects
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.version import VERSION

app = typer.Typer(
    help="Simulate an optical joint transform correlator. Start with: jtc-sim run",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    running.run,
    running.init,
    running.schema,
    bench.devices,
    bench.check,
    studies.sweep,
    studies.recognise,
    studies.reproduce,
    frames.tonemap,
    frames.segment,
    bench.design,
    bench.budget,
    bench.export,
    bench.replay,
    table.characterise,
    table.fit,
    running.lab,
):
    app.command()(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"jtc-sim {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # then the process is the command's own
        spare_old_objects()
        # Runs use one BLAS thread. Any others would only spin, for a sixth of a second each.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows pipe cannot otherwise take µ or σ
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        try:
            app(arguments, prog_name="jtc-sim")
        finally:
            sys.stdout.flush()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:  # most often the printed output, on a full disk
        if not isinstance(error, BrokenPipeError):
            print(
                f"Error: {error.filename or 'the output'}: {error.strerror or error}.",
                file=sys.stderr,
            )
        if sys.stdout is sys.__stdout__:  # or Python would fail to flush it again on leaving
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.exit(2)
    except MemoryError:
        print(
            "Error: out of memory. Use smaller images, or compute: {threads: 1}.", file=sys.stderr
        )
        sys.exit(2)
