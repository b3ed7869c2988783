"""Transfers between accounts, as kcat prints the records of Debezium's PostgreSQL connector."""

import json
import random
import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

ACCOUNTS = 1000
BRANCHES = 10
CHANGES_PER_TRANSFER = 5
COLUMNS = {
    "accounts": {"id": "int32", "branch": "int32", "owner": "string", "balance": "int64"},
    "branches": {"id": "int32", "total": "int64"},
    "transfers": {"id": "int32", "payer": "int32", "payee": "int32", "amount": "int32"},
}
SCHEMA = """
CREATE TABLE accounts(id INTEGER PRIMARY KEY, branch INTEGER, owner VARCHAR(40), balance BIGINT);
CREATE TABLE branches(id INTEGER PRIMARY KEY, total BIGINT);
CREATE TABLE transfers(id INTEGER PRIMARY KEY, payer INTEGER, payee INTEGER, amount INTEGER);
"""
CONTEXT = {
    "connectorLogicalName": "bank",
    "taskId": "0",
    "connectorName": "postgresql",
    "runId": "01a2c58b-04c1-72c2-abf2-70143b5f740d",
}
TIME_MS = 1_780_000_000_000
TIMES = {"ts_ms": TIME_MS, "ts_us": TIME_MS * 1000, "ts_ns": TIME_MS * 1_000_000}

dump = json.JSONEncoder(separators=(",", ":")).encode


def struct(types: dict[str, Any], name: str) -> dict[str, Any]:
    fields = []
    for field, kind in types.items():
        schema: dict[str, Any] = {"type": kind, "optional": True} if isinstance(kind, str) else kind
        fields.append({**schema, "field": field})
    return {"type": "struct", "fields": fields, "optional": True, "name": name}


def types_of(values: dict[str, Any]) -> dict[str, Any]:
    return {name: "int64" if isinstance(value, int) else "string" for name, value in values.items()}


def schemas_of(table: str, value: dict[str, Any]) -> tuple[str, str]:
    if table == "transaction":
        counts = struct({"data_collection": "string", "event_count": "int64"}, "event.collection")
        types = {**types_of(value), "data_collections": {"type": "array", "items": counts}}
        return dump(struct({"id": "string"}, "Key")), dump(struct(types, "Value"))
    name = f"bank.public.{table}"
    row = struct(COLUMNS[table], f"{name}.Value")
    envelope = {
        **types_of(value),
        "before": row,
        "after": row,
        "source": struct(types_of(value["source"]), "io.debezium.connector.postgresql.Source"),
        "transaction": struct(
            {"id": "string", "total_order": "int64", "data_collection_order": "int64"},
            "event.block",
        ),
    }
    return dump(struct({"id": "int32"}, f"{name}.Key")), dump(struct(envelope, f"{name}.Envelope"))


class Connector:
    """Writes each topic to a file of its own."""

    def __init__(self, stack: ExitStack, folder: Path, with_schemas: bool) -> None:
        topics = [*COLUMNS, "transaction"]
        self.files = {name: stack.enter_context(TemporaryFile("w+", dir=folder)) for name in topics}
        self.offsets = dict.fromkeys(topics, 0)
        self.with_schemas = with_schemas
        self.schemas: dict[str, tuple[str, str]] = {}
        self.headers = [
            text
            for name, value in CONTEXT.items()
            for text in (f"__debezium.context.{name}", value)
        ]
        self.lsn = 20_000_000
        self.commit_lsn: int | None = None
        self.xid = 700

    def send(self, table: str, key: dict[str, Any], value: dict[str, Any]) -> None:
        texts = [dump(key), dump(value)]
        if self.with_schemas:
            if table not in self.schemas:
                self.schemas[table] = schemas_of(table, value)
            pairs = zip(self.schemas[table], texts)
            texts = [f'{{"schema":{schema},"payload":{text}}}' for schema, text in pairs]
        is_table = table in COLUMNS
        record = {
            "topic": f"bank.public.{table}" if is_table else "bank.transaction",
            "partition": 0,
            "offset": self.offsets[table],
            "tstype": "create",
            "ts": TIME_MS,
            "broker": 1,
            **({"headers": self.headers} if is_table else {}),
            "key": texts[0],
            "payload": texts[1],
        }
        self.files[table].write(dump(record) + "\n")
        self.offsets[table] += 1

    def change(
        self, table: str, op: str, row: dict[str, Any], mark: str, order: dict[str, Any] | None
    ) -> None:
        source = {
            "version": "3.7.1.Final",
            "connector": "postgresql",
            "name": "bank",
            **TIMES,
            "snapshot": mark,
            "db": "bank",
            "sequence": dump([self.commit_lsn and str(self.commit_lsn), str(self.lsn)]),
            "schema": "public",
            "table": table,
            "txId": self.xid,
            "lsn": self.lsn,
            **dict.fromkeys(("xmin", "origin", "origin_lsn")),
        }
        value = {"before": None, "after": row, "source": source, "transaction": order, "op": op}
        self.send(table, {"id": row["id"]}, {**value, **TIMES})

    def boundary(self, status: str, counts: dict[str, int] | None) -> None:
        key = {"id": f"{self.xid}:{self.lsn}"}
        collections = counts and [
            {"data_collection": f"public.{table}", "event_count": count}
            for table, count in counts.items()
        ]
        value = {
            "status": status,
            **key,
            "event_count": counts and sum(counts.values()),
            "data_collections": collections,
            "ts_ms": TIME_MS,
        }
        self.send("transaction", key, value)

    def transaction(self, changes: list[tuple[str, str, dict[str, Any]]]) -> None:
        self.xid += 1
        self.lsn += 100
        self.boundary("BEGIN", None)
        counts: dict[str, int] = {}
        for number, (table, op, row) in enumerate(changes, 1):
            counts[table] = counts.get(table, 0) + 1
            order = {
                "id": f"{self.xid}:{self.lsn}",
                "total_order": number,
                "data_collection_order": counts[table],
            }
            self.change(table, op, row, "false", order)
            self.lsn += 100
        self.boundary("END", counts)
        self.commit_lsn = self.lsn


def write_transfers(path: Path, transfers: int, with_schemas: bool) -> tuple[int, list[int]]:
    """Writes a snapshot and the transfers. Returns the last LSN and the final balances."""
    accounts: list[dict[str, Any]] = [
        {"id": i, "branch": i % BRANCHES, "owner": f"owner {i}", "balance": 0}
        for i in range(ACCOUNTS)
    ]
    branches: list[dict[str, Any]] = [{"id": i, "total": 0} for i in range(BRANCHES)]
    chance = random.Random(1)
    with ExitStack() as stack, path.open("w") as out:
        connector = Connector(stack, path.parent, with_schemas)
        for table, rows, last in (
            ("accounts", accounts, "last_in_data_collection"),
            ("branches", branches, "last"),
        ):
            for row in rows:
                connector.change(table, "r", row, last if row is rows[-1] else "true", None)
        for number in range(transfers):
            payer, payee = chance.sample(range(ACCOUNTS), 2)
            amount = chance.randrange(1, 100)
            row = {"id": number, "payer": payer, "payee": payee, "amount": amount}
            changes = [("transfers", "c", row)]
            for account, sign in ((accounts[payer], -1), (accounts[payee], 1)):
                branch = branches[account["branch"]]
                account["balance"] += sign * amount
                branch["total"] += sign * amount
                changes += [("accounts", "u", dict(account)), ("branches", "u", dict(branch))]
            connector.transaction(changes)
        for file in connector.files.values():
            file.seek(0)
            shutil.copyfileobj(file, out)
    return connector.lsn, [account["balance"] for account in accounts]
