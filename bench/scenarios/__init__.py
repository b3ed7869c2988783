"""The scenarios by name. Each measures, checks its target, and returns its figures."""

from collections.abc import Callable, Sequence

from bench.harness import Context
from bench.report import Figure
from bench.scenarios import (
    backlog,
    batching,
    big_transaction,
    channel,
    coordination,
    debezium,
    drain,
    failover,
    idle,
    kafka,
    latency,
    modes,
    pg_big_transaction,
    pg_catchup,
    pg_ddl,
    pg_latency,
    pg_load,
    pg_mend,
    pg_round_trip,
    pg_scale,
    sync_cost,
)

SCENARIOS: dict[str, Callable[[Context], list[Figure]]] = {
    "drain": drain.run,
    "sync-cost": sync_cost.run,
    "latency": latency.run,
    "batching": batching.run,
    "big-transaction": big_transaction.run,
    "backlog": backlog.run,
    "idle": idle.run,
    "pg-load": pg_load.run,
    "pg-mend": pg_mend.run,
    "pg-big-transaction": pg_big_transaction.run,
    "pg-tpcb": pg_catchup.run_tpcb,
    "pg-spread": pg_catchup.run_spread,
    "pg-insert": pg_catchup.run_insert,
    "pg-orders": pg_catchup.run_orders,
    "failover": failover.run_sqlite,
    "pg-failover": failover.run_postgres,
    "atomic-tpcb": modes.run_tpcb,
    "atomic-spread": modes.run_spread,
    "atomic-insert": modes.run_insert,
    "atomic-orders": modes.run_orders,
    "atomic-sqlite": modes.run_sqlite,
    "pg-round-trip": pg_round_trip.run,
    "pg-latency": pg_latency.run,
    "pg-ddl": pg_ddl.run,
    "pg-scale": pg_scale.run_backlog,
    "pg-queues": pg_scale.run_queues,
    "kafka": kafka.run,
    "debezium": debezium.run,
    "channel": channel.run_capture,
    "channel-put": channel.run_put,
    "coordination": coordination.run,
}

# The sides and configurations that --only can pick.
CHOICES: dict[str, Sequence[str]] = {
    "drain": drain.SIDES,
    **dict.fromkeys(("pg-tpcb", "pg-spread", "pg-insert", "pg-orders"), pg_catchup.SIDES),
    **dict.fromkeys(("failover", "pg-failover"), failover.SIDES),
    "pg-latency": (*pg_latency.SIDES, *pg_latency.RATES),
    "coordination": (*coordination.SIDES, *coordination.QUEUE_COUNTS, *coordination.RATES),
}
