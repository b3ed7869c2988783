"""A receiver for a webhook target. It checks each signature, and stores each change once.

Usage: python3 webhook_receiver.py PORT SECRET_FILE DATABASE
"""
import hmac
import json
import sqlite3
import sys
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TOLERANCE_SECONDS = 300

SCHEMA = """
CREATE TABLE IF NOT EXISTS changes (lsn INTEGER, change TEXT);
CREATE TABLE IF NOT EXISTS seen (stream, table_name, lsn, PRIMARY KEY (stream, table_name));
"""


def is_signed(secret: bytes, timestamp: str, stream: str, body: bytes, signature: str) -> bool:
    code = hmac.new(secret, f"{timestamp}:{stream}:".encode() + body, "sha256").hexdigest()
    return (hmac.compare_digest(signature.encode(), f"sha256={code}".encode())
            and abs(time.time() - int(timestamp)) <= TOLERANCE_SECONDS)


def is_new(db: sqlite3.Connection, stream: str, table: str, lsn: int) -> bool:
    """Whether the LSN is above the table's last, which it then becomes."""
    return db.execute("INSERT INTO seen VALUES (?, ?, ?) ON CONFLICT (stream, table_name)"
                      " DO UPDATE SET lsn = excluded.lsn WHERE excluded.lsn > lsn",
                      (stream, table, lsn)).rowcount > 0


def store(db: sqlite3.Connection, stream: str, body: bytes) -> None:
    changes = []
    for text in body.splitlines():
        line = json.loads(text, parse_float=str)  # A float would lose a decimal's digits.
        changes += line["changes"]
        if line.get("more"):
            continue
        lsn = int(line["lsn"])
        tables = {change.get("table", "") for change in changes}
        new = {table for table in tables if is_new(db, stream, table, lsn)}
        db.executemany("INSERT INTO changes VALUES (?, ?)",
                       [(lsn, json.dumps(c)) for c in changes if c.get("table", "") in new])
        changes = []


class Receiver(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    secret = b""
    database = ""

    def take(self, body: bytes) -> int:
        timestamp, stream, signature = (self.headers.get(f"Lockstep-{name}", "")
                                        for name in ("Timestamp", "Stream", "Signature"))
        if not is_signed(self.secret, timestamp, stream, body, signature):
            return 401
        # The changes and the LSNs commit together, and before the answer.
        with closing(sqlite3.connect(self.database, timeout=60)) as db, db:
            db.executescript(SCHEMA)
            store(db, stream, body)
        return 200

    def do_POST(self) -> None:
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        self.send_response(self.take(body) if len(body) == size else 408)
        self.send_header("Content-Length", "0")
        self.end_headers()


if __name__ == "__main__":
    Receiver.secret = Path(sys.argv[2]).read_bytes().rstrip()
    Receiver.database = sys.argv[3]
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver)
    print(server.server_port, flush=True)
    server.serve_forever()
