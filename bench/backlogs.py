"""The tables and transactions of the PostgreSQL catch-up scenarios."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.harness import Context


@dataclass(frozen=True)
class Workload:
    name: str
    transactions: int
    rows_each: int
    tables: Sequence[str]
    setup: Sequence[str]
    body: str  # PL/pgSQL for transaction `n`. It may use the integers a, b, t and delta.
    key: str = "id"  # Of the first table. A backlog ends with a negative one.
    writers: int = 1  # Sessions that share the writing.

    @property
    def rows(self) -> int:
        return self.transactions * self.rows_each

    def scripts(self, first: int, count: int) -> list[str]:
        """One for each writer."""
        return [
            "DO $$ DECLARE a int; b int; t int; delta int; BEGIN"
            f" FOR n IN {first + writer}..{first + count - 1} BY {self.writers}"
            f" LOOP {self.body} COMMIT; END LOOP; END $$"
            for writer in range(self.writers)
        ]


def pick(count: int) -> str:
    return f"1 + floor(random() * {count})"


def tpcb(context: Context) -> Workload:
    """pgbench's tables and its default transaction."""
    scale = context.size(10, quick=1)
    accounts = scale * context.size(100_000, quick=5_000)
    return Workload(
        "tpcb",
        context.size(100_000, quick=1_000),
        4,
        ("accounts", "tellers", "branches", "history"),
        [
            "CREATE TABLE branches(bid int NOT NULL, bbalance int, filler char(88))",
            "CREATE TABLE tellers(tid int NOT NULL, bid int, tbalance int, filler char(84))",
            "CREATE TABLE accounts(aid int NOT NULL, bid int, abalance int, filler char(84))",
            "CREATE TABLE history(tid int, bid int, aid int, delta int, mtime timestamp,"
            " filler char(22))",
            f"INSERT INTO branches SELECT i, 0 FROM generate_series(1, {scale}) i",
            "INSERT INTO tellers SELECT i, (i - 1) / 10 + 1, 0"
            f" FROM generate_series(1, {scale * 10}) i",
            "INSERT INTO accounts SELECT i, (i - 1) / 100000 + 1, 0, ''"
            f" FROM generate_series(1, {accounts}) i",
            "ALTER TABLE branches ADD PRIMARY KEY (bid)",
            "ALTER TABLE tellers ADD PRIMARY KEY (tid)",
            "ALTER TABLE accounts ADD PRIMARY KEY (aid)",
        ],
        f"a := {pick(accounts)}; b := {pick(scale)}; t := {pick(scale * 10)};"
        f" delta := {pick(10001)} - 5001;"
        " UPDATE accounts SET abalance = abalance + delta WHERE aid = a;"
        " UPDATE tellers SET tbalance = tbalance + delta WHERE tid = t;"
        " UPDATE branches SET bbalance = bbalance + delta WHERE bid = b;"
        " INSERT INTO history VALUES (t, b, a, delta, CURRENT_TIMESTAMP);",
        key="aid",
        writers=2,
    )


def numbered(count: int) -> list[str]:
    return [f"t{number}" for number in range(count)]


def create_tables(tables: Sequence[str], rows: int) -> list[str]:
    return [
        f"CREATE TABLE {table}(id int NOT NULL, amount int, note text);"
        f" INSERT INTO {table} SELECT i, 0, md5(i::text) FROM generate_series(1, {rows}) i;"
        f" ALTER TABLE {table} ADD PRIMARY KEY (id)"
        for table in tables
    ]


def spread(context: Context, table_count: int = 4) -> Workload:
    """The rows held and the rows changed are the same for any number of tables."""
    tables = numbered(table_count)
    rows = context.size(1_000_000, quick=8_000) // table_count
    return Workload(
        "spread",
        context.size(400_000, quick=4_000) // table_count,
        table_count,
        tables,
        create_tables(tables, rows),
        "".join(
            f"a := {pick(rows)}; UPDATE {table} SET amount = amount + 1 WHERE id = a;"
            for table in tables
        ),
    )


def single_rows(context: Context) -> Workload:
    """The most transactions for the fewest rows: each updates one, in the tables in turn."""
    tables = numbered(4)
    rows = context.size(25_000, quick=1_000)
    cases = "".join(
        f" WHEN {number} THEN UPDATE {table} SET amount = amount + 1 WHERE id = a;"
        for number, table in enumerate(tables)
    )
    return Workload(
        "single rows",
        context.size(1_000_000, quick=4_000),
        1,
        tables,
        create_tables(tables, rows),
        f"a := {pick(rows)}; CASE n % {len(tables)} {cases} END CASE;",
        writers=2,
    )


def insert(context: Context) -> Workload:
    tables = numbered(4)
    return Workload(
        "insert",
        context.size(10_000, quick=100),
        25 * len(tables),
        tables,
        create_tables(tables, 0),
        "".join(
            f"INSERT INTO {table} SELECT i, n, md5(i::text)"
            " FROM generate_series(n * 25, n * 25 + 24) i;"
            for table in tables
        ),
    )


def orders(context: Context) -> Workload:
    """Tables as an application has them: each with a second unique index, tied by foreign keys."""
    customers = context.size(100_000, quick=2_000)
    products = context.size(10_000, quick=200)
    return Workload(
        "orders",
        context.size(70_000, quick=500),
        6,
        ("customers", "products", "orders", "order_lines"),
        [
            "CREATE TABLE customers(id int PRIMARY KEY, email text UNIQUE, balance int)",
            "CREATE TABLE products(id int PRIMARY KEY, sku text UNIQUE, stock int)",
            "CREATE TABLE orders(id int PRIMARY KEY, reference uuid UNIQUE,"
            " customer_id int REFERENCES customers, status text)",
            "CREATE TABLE order_lines(id int PRIMARY KEY, order_id int REFERENCES orders,"
            " line int, product_id int REFERENCES products, UNIQUE (order_id, line))",
            "INSERT INTO customers SELECT i, md5(i::text) || '@example.com', 0"
            f" FROM generate_series(1, {customers}) i",
            f"INSERT INTO products SELECT i, 'sku-' || i, 0 FROM generate_series(1, {products}) i",
        ],
        f"a := {pick(customers)}; b := {pick(products)}; t := floor(random() * n);"
        " UPDATE customers SET balance = balance + 1 WHERE id = a;"
        " UPDATE products SET stock = stock - 1 WHERE id = b;"
        " INSERT INTO orders VALUES (n, gen_random_uuid(), a, 'new');"
        " INSERT INTO order_lines VALUES (2 * n, n, 1, b), (2 * n + 1, n, 2, b);"
        " UPDATE orders SET status = 'step ' || n WHERE id = t;",
    )
