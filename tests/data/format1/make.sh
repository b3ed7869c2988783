#!/usr/bin/env bash
# How the files beside this one were made. They stand for what users have stored, so they are never
# made again. It needs Lockstep 0.1.0, kcat, an empty PostgreSQL database and a Kafka broker:
#     scripts/with-kafka tests/data/format1/make.sh LOCKSTEP DATABASE_URL
set -euo pipefail

lockstep=$(realpath "$1")
database=$2
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# put_row GROUP LSN: a transaction that inserts its LSN into tables a and b.
put_row() {
    local change='{"op":"insert","table":"%s","row":{"id":%d}}'
    # shellcheck disable=SC2059
    printf "{\"lsn\":%d,\"changes\":[$change,$change]}\n" "$2" a "$2" b "$2" | "$lockstep" put "$1"
}

# A live SQLite source. One order is applied, one is in the queues with a value that spans frames,
# and one is still in the change log. A second group has secrets.
mkdir sqlite && cd sqlite
sqlite3 app.db "CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT, price REAL, scan BLOB);
    CREATE TABLE lines (order_id INTEGER, item TEXT); INSERT INTO orders VALUES (1, 'loaded', 1.5, NULL)"
"$lockstep" group create shop --source app.db --target standby.db conflict=force
"$lockstep" queue add orders --group shop --tables orders
"$lockstep" queue add rest --group shop --tables '*'
"$lockstep" run shop &
"$lockstep" wait shop
sqlite3 app.db "INSERT INTO orders VALUES (2, 'applied', NULL, x'00ff'); INSERT INTO lines VALUES (2, 'nut')"
"$lockstep" wait shop
"$lockstep" modify shop pause
sqlite3 app.db "INSERT INTO orders VALUES (3, 'queued', -2, zeroblob(600000)); UPDATE lines SET item = 'bolt'"
until [[ $("$lockstep" browse rest) == *bolt* ]]; do sleep 0.1; done
kill %%
wait
sqlite3 app.db "INSERT INTO orders VALUES (4, 'logged', 0, NULL); DELETE FROM orders WHERE id = 1"
"$lockstep" config export >shop.json
"$lockstep" group create far --target postgresql://app:hunter2@127.0.0.1:1/far \
    alert_url=http://127.0.0.1:1/hook/s3cret
cd ..

# A control store and a target on PostgreSQL. LSN 1 is applied, and 2 is in the queues.
mkdir postgres && cd postgres
psql -q "$database" -c "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)"
export DATABASE=$database LOCKSTEP_CONTROL=$database STORE_A=$PWD/a.db STORE_B=$PWD/b.db
"$lockstep" group create g --target env:DATABASE
"$lockstep" queue add a --group g --tables a --store env:STORE_A
"$lockstep" queue add b --group g --tables b --store env:STORE_B
put_row g 1
for queue in a b a; do "$lockstep" apply $queue --once; done
put_row g 2
"$lockstep" group create far --target postgresql://app:hunter2@127.0.0.1:1/far
pg_dump --no-owner --inserts "$database" | grep -vE '^(--|\\|$)' >database.sql
unset LOCKSTEP_CONTROL
cd ..

# A Kafka queue at the same stage, as a file for each record.
mkdir -p kafka/records && cd kafka
sqlite3 target.db "CREATE TABLE a (id INTEGER PRIMARY KEY); CREATE TABLE b (id INTEGER PRIMARY KEY)"
export STORE=kafka://$TEST_KAFKA/format1
"$lockstep" group create g --target target.db
"$lockstep" queue add q --group g --tables '*' --store env:STORE
put_row g 1
"$lockstep" apply q --once
put_row g 2
for offset in $(kcat -Cqe -b "$TEST_KAFKA" -t format1 -f '%o\n'); do
    kcat -Cq -b "$TEST_KAFKA" -t format1 -o "$offset" -c 1 -f '%s' >"records/$offset"
done
cd ..

find . \( -name '*-lock' -o -name '*.locks' -o -name '*-shm' \) -prune -exec rm -r {} +
tar --owner=0 --group=0 -czf "$here/stores.tar.gz" sqlite postgres kafka
