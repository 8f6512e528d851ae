"""Verify the public models on a device, and print their errors and what blame says.

    python benchmarks/devices.py [--device NAME] [--runtime-option KEY=VALUE] [--only NAME] [FOLDER]

It is how the tolerance for bf16 was chosen.
"""

import argparse
import tempfile
from pathlib import Path

from blame import options_of
from cases import DEFAULT_FOLDER, cases_in, source_of

import graphport


def verdict_for(case, **options):
    with tempfile.TemporaryDirectory() as folder:
        options |= {"verify": True, "blame": True, **options_of(case)}
        try:
            report = graphport.convert(source_of(case), Path(folder, "m.xml"), **options)
        except graphport.Error as error:
            if not (report := getattr(error, "report", None)):
                return [error.cause]
    verdict = report.findings["verify"]
    lines = (line for line in verdict.lines() if line.split()[0] not in ("tried", "covered", "not"))
    return list(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--only", default="")
    parser.add_argument("--device", default="CPU")
    parser.add_argument("--runtime-option", action="append", default=[])
    arguments = parser.parse_args()
    for case in cases_in(arguments.folder, arguments.only):
        lines = verdict_for(case, device=arguments.device, runtime_options=arguments.runtime_option)
        print(case.name, *lines, sep="\n    ", flush=True)


if __name__ == "__main__":
    main()
