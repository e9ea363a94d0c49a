"""`ampnode slurm`."""

import argparse


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(command=lambda _: parser.error("not written yet"))
