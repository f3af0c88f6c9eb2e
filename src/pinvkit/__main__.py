"""The command line: ``pinvkit compare``, ``study``, ``bench`` and ``info``."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from threadpoolctl import threadpool_info

import pinvkit
from pinvkit._core.base import blas_threads, cpu
from pinvkit._files import read_matrix
from pinvkit.study import bench, compare, designs, suite


def _compare(options: argparse.Namespace) -> None:
    if options.file is None:
        if options.target is not None:
            raise ValueError("--target needs a FILE with the matrix")
        people = designs.people()
        print("200 people, one-hot encoded with an intercept; the target is income.")
        print(compare(people.X, people.y, names=people.names))
    else:
        print(compare(read_matrix(options.file), options.target and read_matrix(options.target)))


def _progress() -> bool | None:
    return None if sys.stderr.isatty() else False


def _study(options: argparse.Namespace) -> None:
    for path in suite.write_study(options.out, options.seeds, not options.no_plots, _progress()):
        print(path, flush=True)


def _bench(options: argparse.Namespace) -> None:
    matrix = options.file and read_matrix(options.file)
    if options.out:
        suite.prepare(options.out, not options.no_plots)
    print(result := bench(matrix, progress=_progress()))
    if options.out:
        print("", *suite.write_benchmark(result, options.out, not options.no_plots), sep="\n")


def _info(options: argparse.Namespace) -> None:
    print(f"pinvkit  {pinvkit.__version__}")
    print(f"Python   {sys.version.split()[0]}, NumPy {np.__version__}, SciPy {scipy.__version__}")
    for library in threadpool_info():
        if library["user_api"] == "blas":
            print(f"BLAS     {library['internal_api']} {library['version']}, {library['filepath']}")
    print(f"CPU      {cpu.level()} (available: {', '.join(cpu.levels())})")
    print(f"threads  {blas_threads.allowed()}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pinvkit", description=pinvkit.__doc__)
    parser.add_argument("--version", action="version", version=f"pinvkit {pinvkit.__version__}")
    commands = parser.add_subparsers(required=True, metavar="{compare,study,bench,info}")

    def add(name: str, run: Any, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=run)
        return command

    def add_file(command: argparse.ArgumentParser, default: str) -> None:
        summary = f".npy, .mtx or .mtx.gz (default: {default})"
        command.add_argument("file", nargs="?", type=Path, metavar="FILE", help=summary)

    def add_out(command: argparse.ArgumentParser, required: bool) -> None:
        summary = "the folder for the CSV and PNG files, made if need be"
        command.add_argument("--out", type=Path, required=required, metavar="DIR", help=summary)
        command.add_argument("--no-plots", action="store_true", help="needs no matplotlib")

    command = add("compare", _compare, "run every method on one matrix, beside NumPy and SciPy")
    add_file(command, "200 generated people, one-hot encoded")
    command.add_argument(
        "--target", type=Path, metavar="FILE", help="y, in one of the same formats"
    )
    command = add("study", _study, "write the figures and data of the standard sweeps")
    add_out(command, required=True)
    command.add_argument("--seeds", type=int, default=5, help="for each point (default: 5)")
    command = add("bench", _bench, "time every method and factorisation, beside NumPy and SciPy")
    add_file(command, "three generated matrices")
    add_out(command, required=False)
    add("info", _info, "show the BLAS, the CPU level and the threads in use")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `pinvkit compare | head`; Python would flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        print("pinvkit:", *str(error).split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
