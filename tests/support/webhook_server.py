"""The guide's receiver, made to misbehave. See webhook_server.h."""
import ssl
import sys
import threading
import time
from email.utils import formatdate
from http.server import ThreadingHTTPServer
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "docs" / "guides"))
from webhook_receiver import Receiver  # noqa: E402

lock = threading.Lock()


def next_step(authorization: str, body: bytes) -> list[str]:
    with lock:
        with open("requests", "a") as log:
            print(time.time(), body.count(b"\n"), authorization, file=log)
        steps = Path("steps").read_text().splitlines()
        Path("steps").write_text("".join(step + "\n" for step in steps[1:]))
    return steps[0].split() if steps else ["take"]


def is_held(body: bytes) -> bool:
    word = Path("hold").read_bytes()
    return word != b"" and word in body


class Misbehaving(Receiver):
    def answer(self, status: int, text: bytes = b"", pause: str = "") -> None:
        self.send_response(status)
        if pause:
            is_date = pause.startswith("date+")
            self.send_header("Retry-After", formatdate(time.time() + int(pause[5:]), usegmt=True)
                             if is_date else pause)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def do_POST(self) -> None:
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        authorization = self.headers.get("Authorization", "-")
        step = next_step(authorization, body)
        while is_held(body):
            time.sleep(0.01)
        if step[0].isdigit():
            text = f"no such shelf\r\n\x1b[2J POST {self.path} {authorization} " + "x" * 100000
            self.answer(int(step[0]), text.encode(), *step[1:])
            return
        status = self.take(body) if len(body) == size else 408
        with lock, open("bodies.jsonl", "ab") as log:
            log.write(body if status == 200 else b"")
        if step[0] == "take":
            self.answer(status)
        else:
            if step[0] == "stall":
                self.rfile.read(1)
            self.close_connection = True


Receiver.secret = Path("secret").read_bytes().rstrip()
Receiver.database = "received.db"
server = ThreadingHTTPServer(("127.0.0.1", 0), Misbehaving)
if sys.argv[1] == "https":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate.pem", "key.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
