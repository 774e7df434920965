"""Recompute an action's digests without writ: writ show ID --json | python3 check_digests.py"""

import hashlib
import json
import sys
from collections.abc import Iterator
from typing import Any

import rfc8785

Record = dict[str, Any]


def wrap(domain: str, key: str, record: Record, *excluded: str) -> Record:
    return {
        "domain": domain,
        key: {name: value for name, value in record.items() if name not in excluded},
    }


def digests(action: Record) -> Iterator[tuple[str, Record, Record]]:
    """Yield each digest's name, the record that states it, and the object that it is the hash of."""
    manifest, gate, ticket = (
        action["manifest"],
        action["gate_eval_record"],
        action["ticket"],
    )
    name = "tool_manifest_digest"
    yield name, manifest, wrap("SRF-TOOL-MANIFEST-v2", "manifest_body", manifest, name)
    name = "snapshot_hash"
    yield name, gate, wrap("SRF-GATE-EVAL-v2", "gate_eval_body", gate, name)
    if ticket:
        name = "ticket_hash"
        yield (
            name,
            ticket,
            wrap(
                "SRF-ACTION-TICKET-v2",
                "ticket_body",
                ticket,
                name,
                "status",
                "execution_accounting",
            ),
        )
        yield "plan_hash", action, action["plan"]
    for receipt in action["receipts"]:
        name = "effect_receipt_digest"
        yield (
            name,
            receipt,
            wrap("SRF-EFFECT-RECEIPT-v2", "effect_receipt_body", receipt, name),
        )


def main() -> int:
    verdicts = []
    for action in map(json.loads, sys.stdin.buffer):
        for name, record, hashed in digests(action):
            verdicts.append(
                record[name]
                == "sha256:" + hashlib.sha256(rfc8785.dumps(hashed)).hexdigest()
            )
            print(action["id"], name, "ok" if verdicts[-1] else "WRONG")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
