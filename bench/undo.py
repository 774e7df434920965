#!/usr/bin/env python3
"""Times a `writ exec` that changes one file, beside a shadow git repository's checkpoints before and after it."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

TARGET = 0.5


def timed(work: Callable[[int], None], step: int) -> float:
    start = time.perf_counter()
    work(step)
    return (time.perf_counter() - start) * 1000


def compare(writ: Path, root: Path, files: int, rounds: int) -> bool:
    tree = root / "tree"
    for i in range(files):
        folder = tree / f"d{i // 2000}" / f"d{i // 20}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{i}.txt").write_text(f"line of file {i}\n" * 50)
    time.sleep(1.1)  # or git would distrust the files of the last second
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(root / "home"),
        "WRIT_HOME": str(root / "writ"),
    }
    (root / "home").mkdir()
    git = [
        "git",
        f"--git-dir={root}/shadow",
        f"--work-tree={tree}",
        "-c",
        "gc.auto=0",
        "-c",
        "maintenance.auto=false",
    ]
    git += ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]

    def run(*command: str) -> None:
        subprocess.run(
            command,
            cwd=tree,
            env=env,
            check=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )

    def checkpoint() -> None:
        run(*git, "add", "-A")
        run(
            *git,
            "commit-tree",
            "-m",
            "checkpoint",
            subprocess.check_output([*git, "write-tree"], env=env, text=True).strip(),
        )

    def with_git(step: int) -> None:
        checkpoint()
        run("sh", "-c", f"echo git {step} > d0/d0/file0.txt")
        checkpoint()

    def with_writ(step: int) -> None:
        run(str(writ), "exec", "--", "sh", "-c", f"echo writ {step} > d0/d0/file0.txt")

    run(*git, "init", "-q", "-b", "main")
    first = timed(with_writ, 0), timed(with_git, 0)
    os.sync()
    pairs = [
        (timed(with_git, step), timed(with_writ, step)) for step in range(1, rounds + 1)
    ]
    run(str(writ), "undo", "--last")
    if (tree / "d0/d0/file0.txt").read_text() != f"git {rounds}\n":
        sys.exit("the last command was not undone")
    ratio = statistics.median(ours / theirs for theirs, ours in pairs)
    theirs, ours = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(
        f"| {files:,} | {ours:.0f} ms | {theirs:.0f} ms | {ratio:.2f} | {first[0] / 1000:.1f} s | {first[1] / 1000:.1f} s |"
    )
    return ratio <= TARGET


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        writ = Path(folder, "writ")
        subprocess.run(
            ["go", "build", "-o", writ, "./cmd/writ"],
            cwd=Path(__file__).resolve().parent.parent,
            check=True,
        )
        print(
            "| Files | writ | Shadow git | Ratio | writ's first run | git's first run |\n"
            + "| --- " * 6
            + "|"
        )
        met = [
            compare(writ, Path(folder, str(files)), files, args.rounds)
            for files in args.files
        ]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
