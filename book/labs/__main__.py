"""Build the student copies of the labs, or grade a directory of submissions."""

import argparse
import sys
from pathlib import Path

from book.labs.build import LABS_DIRECTORY, SOURCES, build_lab, write_lab
from book.labs.grading import grade_directory

WARNING = "Grading runs the students' code with your permissions. There is no sandbox."


def main(argv: list[str] | None = None) -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(prog="python -m book.labs", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("build", help="write the student copies and the model answers")
    grade_parser = commands.add_parser("grade", help="grade submissions into a CSV", epilog=WARNING)
    grade_parser.add_argument("lab", type=int, choices=range(1, len(SOURCES) + 1))
    grade_parser.add_argument("directory", type=Path, help="searched recursively")
    grade_parser.add_argument("--output", type=Path, help="a new file, by default labN_marks.csv")
    grade_parser.add_argument(
        "--timeout", type=int, default=300, help="seconds for each (default 300)"
    )
    arguments = parser.parse_args(argv)
    # A path can hold characters that stdout cannot encode, as when Windows redirects it in cp1252.
    sys.stdout.reconfigure(errors="backslashreplace")

    if arguments.command == "build":
        student_directory, answer_directory = (
            LABS_DIRECTORY / "student",
            LABS_DIRECTORY.parents[1] / "_build" / "labs",
        )
        try:
            for source in SOURCES:
                write_lab(build_lab(source), student_directory, answer_directory)
        except FileExistsError as error:
            parser.error(str(error))
        print(f"Student copies: {student_directory}\nModel answers: {answer_directory}")
        return

    if arguments.timeout <= 0:
        grade_parser.error(f"--timeout must be positive, got {arguments.timeout}.")
    output = arguments.output or Path(f"lab{arguments.lab}_marks.csv")
    print(WARNING)
    try:
        grade_directory(
            build_lab(SOURCES[arguments.lab - 1]), arguments.directory, output, arguments.timeout
        )
    except FileExistsError:
        grade_parser.error(f"{output} exists. Move or delete it, or pass another path as --output.")
    except (ValueError, OSError) as error:
        grade_parser.error(str(error))
    print(f"Marks: {output}")


if __name__ == "__main__":
    main()
