#!/usr/bin/env python3
"""Time writ beside its baselines in one run, and print the ratios as a Markdown table.

writ runs on SQLite with default settings, a token and one rule. DBOS runs on SQLite and on
PostgreSQL, and the better of the two is the baseline. Exits 1 if a target is missed.
"""

import argparse
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
RATE, LATENCY = "calls/s", "p50_us"


class Case(NamedTuple):
    name: str
    tool: str
    callers: int
    size: int
    figure: str
    baseline: str
    target: float  # for writ / baseline


CASES = [
    Case("durable writes, 64 callers", "record", 64, 200, RATE, "dbos", 4.0),
    Case("durable writes, 1 caller", "record", 1, 200, LATENCY, "dbos", 0.65),
    Case("reads, 64 callers", "echo", 64, 200, RATE, "sdkproxy", 1.3),
    Case("reads, 1 caller", "echo", 1, 200, LATENCY, "sdkproxy", 0.85),
    Case("100 KB reads, 64 callers", "echo", 64, 100_000, RATE, "sdkproxy", 4.0),
]


def measure(argv: Sequence[object]) -> dict[str, float]:
    """Run a load generator and return the figures that it prints."""
    words = [str(word) for word in argv]
    run = subprocess.run(
        words, capture_output=True, text=True, timeout=120, check=False
    )
    figures = {
        name: float(value) for name, value in re.findall(r"(\S+)=([\d.]+)", run.stdout)
    }
    if run.returncode or figures.get("errors") != 0:
        sys.exit(f"{Path(words[0]).name} failed: {(run.stdout + run.stderr)[-400:]}")
    return figures


class Rig:
    """One upstream server, and the gateways in front of it."""

    def __init__(self, stack: ExitStack, postgres: str, seconds: float) -> None:
        self.stack, self.seconds = stack, seconds
        self.tmp = tmp = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for module in (HERE, HERE.parent):
            subprocess.run(
                ["go", "build", "-buildvcs=false", "-o", f"{tmp}/", "./cmd/..."],
                cwd=module,
                check=True,
            )
        config = tmp / "writ.yaml"
        self.env = {
            "HOME": str(tmp),
            "WRIT_HOME": str(tmp / "home"),
            "WRIT_CONFIG": str(config),
        }
        self.upstream = self.serve("mcpserver", "-http")
        config.write_text(
            f"servers:\n  bench: {{url: '{self.upstream}/mcp'}}\nrules:\n  - {{tool: bench.record, then: allow}}\n"
        )
        self.token = subprocess.check_output(
            [tmp / "writ", "token", "create", "load"], env=self.env, text=True
        ).strip()
        self.gateways = {
            "writ": self.serve("writ", "serve", "--listen"),
            "sdkproxy": self.serve(
                "sdkproxy", "-upstream", f"{self.upstream}/mcp", "-http"
            ),
            "revproxy": self.serve("revproxy", "-upstream", self.upstream, "-http"),
        }
        self.stores = [["-sqlite", str(tmp / "dbos.db")], ["-postgres", postgres]]
        self.calls_to_writ = 0

    def serve(self, program: str, *args: str) -> str:
        """Start a program with a free loopback address as its last argument, and return its URL."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        address = f"127.0.0.1:{port}"
        process = subprocess.Popen(
            [self.tmp / program, *args, address],
            env=self.env,
            stdout=subprocess.DEVNULL,
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        for _ in range(200):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    return f"http://{address}"
            time.sleep(0.05)
        sys.exit(f"{program} did not start")

    def executions(self) -> int:
        with urllib.request.urlopen(f"{self.upstream}/count") as reply:
            return int(reply.read())

    def run(self, subject: str, case: Case) -> float:
        """Time DBOS or a gateway on one case."""
        load = ["-c", case.callers, "-d", f"{self.seconds}s"]
        if subject == "dbos":
            dbos = [self.tmp / "dbos", "-upstream", f"{self.upstream}/mcp", *load]
            figures = [measure([*dbos, *store])[case.figure] for store in self.stores]
            return max(figures) if case.figure == RATE else min(figures)
        before = self.executions()
        route = [
            "-url",
            f"{self.gateways[subject]}/mcp",
            "-H",
            f"Authorization: Bearer {self.token}",
        ]
        got = measure(
            [
                self.tmp / "mcpload",
                *route,
                "-tool",
                case.tool,
                "-size",
                case.size,
                *load,
            ]
        )
        calls = int(got["calls"] + got["warmup_calls"])
        if case.tool == "record" and self.executions() - before != calls:
            sys.exit(f"{subject}: the upstream's executions differ from the calls made")
        if subject == "writ":
            self.calls_to_writ += calls
        return got[case.figure]

    def check_log(self) -> None:
        with subprocess.Popen(
            [self.tmp / "writ", "log", "--json"], env=self.env, stdout=subprocess.PIPE
        ) as log:
            logged = sum(1 for _ in log.stdout or [])
        if logged != self.calls_to_writ:
            sys.exit(f"writ logged {logged} of {self.calls_to_writ} calls")


def compare(rig: Rig, case: Case, rounds: int) -> bool:
    """Print one row, and report whether its target is met."""
    pairs = [
        (rig.run(case.baseline, case), rig.run("writ", case)) for _ in range(rounds)
    ]
    theirs, ours = (statistics.median(column) for column in zip(*pairs, strict=True))
    ratio = statistics.median(writ / baseline for baseline, writ in pairs)
    met = ratio >= case.target if case.figure == RATE else ratio <= case.target
    unit, bound = ("calls/s", "≥") if case.figure == RATE else ("median µs", "≤")
    print(
        f"| {case.name} | {unit} | {ours:,.0f} | {theirs:,.0f} (`{case.baseline}`) | {ratio:.2f} "
        f"| {bound} {case.target}{'' if met else ', missed'} | {rig.run('revproxy', case):,.0f} |",
        flush=True,
    )
    return met


def main() -> int:
    postgres = os.environ.get("WRIT_TEST_POSTGRES")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--postgres", metavar="URL", default=postgres, required=not postgres
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3)
    options = parser.parse_args()
    with ExitStack() as stack:
        rig = Rig(stack, options.postgres, options.seconds)
        print(
            "| Case | Unit | writ | Baseline | Ratio | Target | `revproxy` |\n"
            + "| --- " * 7
            + "|"
        )
        met = [compare(rig, case, options.rounds) for case in CASES]
        rig.check_log()
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
