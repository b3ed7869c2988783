"""A throw-away Kafka broker on loopback."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.harness import BenchError, Context, Process, open_scene

SCRIPTS = Path(__file__).resolve().parent.parent / "scripts"


@dataclass(frozen=True)
class Broker:
    address: str
    process: Process

    def url(self, topic: str) -> str:
        return f"kafka://{self.address}/{topic}"


def free_ports(count: int) -> list[int]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


@contextmanager
def open_broker(context: Context) -> Iterator[Broker]:
    if subprocess.run(SCRIPTS / "install-kafka", stdout=subprocess.DEVNULL).returncode != 0:
        raise BenchError("Kafka could not be installed")
    port, controller_port = free_ports(2)
    with open_scene(context) as scene:
        process = scene.start(SCRIPTS / "kafka-broker", "broker", 1, f"{port}:{controller_port}")
        scene.wait_until(lambda: "Kafka Server started" in process.errors(), "the broker")
        yield Broker(f"127.0.0.1:{port}", process)
