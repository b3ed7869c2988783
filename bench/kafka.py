"""A throw-away Kafka broker on loopback."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.harness import BenchError, Context, Process, free_ports, open_scene

SCRIPTS = Path(__file__).resolve().parent.parent / "scripts"


@dataclass(frozen=True)
class Broker:
    address: str
    process: Process

    def url(self, topic: str) -> str:
        return f"kafka://{self.address}/{topic}"


@contextmanager
def open_broker(context: Context) -> Iterator[Broker]:
    if subprocess.run(SCRIPTS / "install-kafka", stdout=subprocess.DEVNULL).returncode != 0:
        raise BenchError("Kafka could not be installed")
    port, controller_port = free_ports(2)
    with open_scene(context) as scene:
        process = scene.start(SCRIPTS / "kafka-broker", "broker", 1, f"{port}:{controller_port}")
        scene.wait_until(lambda: "Kafka Server started" in process.errors(), "the broker")
        yield Broker(f"127.0.0.1:{port}", process)
