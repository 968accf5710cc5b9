"""Every benchmark: accuracy, speed and the stream."""

import argparse
import importlib

PARTS = ("accuracy", "speed", "stream")


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument(
        "folders", nargs="+", metavar="FOLDER", help="holds train.csv, test.csv and scheme.csv"
    )
    parser.add_argument("--skip", action="append", default=[], choices=PARTS)
    options = parser.parse_args()
    for part in PARTS:
        if part not in options.skip:
            importlib.import_module(f"tests.benchmarks.{part}").main(
                [] if part == "stream" else options.folders
            )


if __name__ == "__main__":
    main()
