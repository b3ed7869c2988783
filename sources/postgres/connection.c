#include "sources/postgres/connection.h"

#include "base/mem.h"
#include "base/text.h"
#include "sources/postgres/catalog.h"
#include "sources/postgres/ddl/install.h"
#include "sources/postgres/promotion.h"
#include "sources/postgres/sample.h"
#include "sources/postgres/slots.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    READABLE_SIZE = 32, /* What 63 bytes leave of a name, beside the prefix and two hashes. */
};

/* 48 bits of it, whatever its own length and alphabet. */
static uint64_t token_digest(const struct pg_source *source)
{
    return XXH64(source->token, strlen(source->token), 0) >> 16;
}

struct pg_source_name pg_source_slot_name(const struct pg_source *source, const char *name)
{
    char readable[READABLE_SIZE + 1] = {0};
    for (size_t i = 0; i < READABLE_SIZE && name[i] != '\0'; i++) {
        char c = name[i];
        if (c >= 'A' && c <= 'Z') {
            c = (char)(c - 'A' + 'a');
        } else if ((c < 'a' || c > 'z') && (c < '0' || c > '9')) {
            c = '_';
        }
        readable[i] = c;
    }
    /* The last hash parts names that look alike once they are cut and folded. */
    struct pg_source_name slot;
    snprintf(slot.text, sizeof slot.text, "lockstep_%s_%012" PRIx64 "_%08" PRIx32, readable,
             token_digest(source) & UINT64_C(0xFFFFFFFFFFFF), XXH32(name, strlen(name), 0));
    return slot;
}

struct pg_source_name pg_source_slot_pattern(const struct pg_source *source)
{
    struct pg_source_name pattern;
    snprintf(pattern.text, sizeof pattern.text, "^lockstep_.*_%012" PRIx64 "_[0-9a-f]{8}$",
             token_digest(source));
    return pattern;
}

/* A simple query, which a walsender takes too. */
static bool read_start_time(struct sql *db, char **text, struct error *err)
{
    PGresult *rows = postgres_exec(db, "SELECT pg_postmaster_start_time()");
    bool ok = PQresultStatus(rows) == PGRES_TUPLES_OK || postgres_fail(db, rows, err);
    *text = ok ? mem_strdup(PQgetvalue(rows, 0, 0)) : NULL;
    PQclear(rows);
    return ok;
}

/* Around a promotion one URL can lead to two servers, and only the first has been identified. */
static bool check_same_server(const struct pg_source *source, struct sql *db, struct error *err)
{
    char *start_time = NULL;
    bool ok = read_start_time(db, &start_time, err) &&
              (text_equal(start_time, source->start_time) ||
               error_set(err, ERROR_UNAVAILABLE, "%s has restarted, or leads to another server now",
                         sql_name(db)));
    free(start_time);
    return ok;
}

struct sql *pg_source_connect(const struct pg_source *source, bool replication, struct error *err)
{
    char *application = mem_format("lockstep %s", source->group);
    /* A new slot waits for the transactions in progress, which a lock timeout would cut short. */
    struct postgres_options options = {
        .application = application,
        .replication = replication,
        .connect_timeout_ms = source->answer_timeout_ms > 0 ? source->timeout_ms : 0,
        .lock_timeout_ms = replication ? 0 : source->timeout_ms,
        .answer_timeout_ms = source->answer_timeout_ms,
    };
    struct sql *db = postgres_open(&source->url, &options, err);
    free(application);
    if (db != NULL && source->start_time != NULL && !check_same_server(source, db, err)) {
        sql_close(db);
        return NULL;
    }
    return db;
}

static void close_source(struct source *base)
{
    struct pg_source *source = pg_source_of(base);
    sql_close(source->db);
    url_free(&source->url);
    free(source->group);
    free(source->token);
    free(source->start_time);
    free(source);
}

static struct source *open_source(const struct url *url, const struct source_options *options,
                                  struct error *err)
{
    struct pg_source *source = mem_zeroed(1, sizeof *source);
    source->url = url_copy(url);
    source->group = mem_strdup(options->group);
    source->token = mem_strdup(options->token);
    source->timeout_ms = options->timeout_ms;
    source->answer_timeout_ms = options->answer_timeout_ms;
    source->target = options->target;
    source->ddl = options->ddl;
    source->ddl_rows_bytes = options->ddl_rows_bytes;
    source->publication = pg_source_slot_name(source, options->group);
    source->db = pg_source_connect(source, false, err);
    if (source->db == NULL || !read_start_time(source->db, &source->start_time, err)) {
        close_source(&source->base);
        return NULL;
    }
    source->base.catalog = source->db;
    return &source->base;
}

static char *removal_steps(const struct source_options *options)
{
    struct pg_source named = {.token = mem_strdup(options->token)};
    struct pg_source_name name = pg_source_slot_name(&named, options->group);
    char *steps = mem_format(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
        " WHERE slot_name ~ '%s'; DROP PUBLICATION IF EXISTS %s;"
        " DROP FUNCTION IF EXISTS lockstep.%s() CASCADE; DROP TABLE IF EXISTS lockstep.%s;"
        " DO $$ BEGIN IF to_regnamespace('lockstep_source') IS NOT NULL THEN"
        " WHILE NOT lockstep_source.remove_group('%s') LOOP END LOOP; END IF; END $$;"
        " DO $$ DECLARE p name; BEGIN FOR p IN SELECT pubname FROM pg_publication"
        " WHERE starts_with(pubname, " TIMELINE_MARK_PREFIX(
            "'%s'") ") LOOP"
                    " EXECUTE 'DROP PUBLICATION ' || quote_ident(p); END LOOP; END $$;",
        pg_source_slot_pattern(&named).text, name.text, name.text, name.text, name.text, name.text);
    free(named.token);
    return steps;
}

static const struct source_slot_ops slots = {
    .read = pg_source_read_slot,
    .create = pg_source_create_slot,
    .drop = pg_source_drop_slot,
    .remove = pg_source_remove,
    .removal_steps = removal_steps,
};

static const struct source_catalog_ops catalog = {
    .describer = &postgres_describer,
    .list_tables = pg_source_list_tables,
    .column_version = pg_source_column_version,
    .list_tracked = pg_source_list_tracked,
    .track = pg_source_track,
    .audit = pg_source_audit,
    .sample = pg_source_sample,
    .read_ddl = pg_source_read_ddl,
    .ddl_script = pg_source_ddl_script,
};

static const struct source_snapshot_ops snapshot = {
    .begin = pg_snapshot_new,
    .end = pg_snapshot_free,
    .read = pg_snapshot_read,
    .measure = pg_snapshot_measure,
    .read_part = pg_snapshot_read_part,
    .hash = pg_snapshot_hash,
};

static const struct source_handover_ops handover = {
    .pin_log = pg_source_pin_log,
    .find_writes = pg_source_find_writes,
    .read_sequences = pg_source_read_sequences,
    .fence = pg_source_fence,
};

const struct source_ops postgres_source_ops = {
    .scheme = &url_postgres,
    .traits = {.name = "PostgreSQL",
               .lsn_is_wal_position = true,
               .sends_untracked = true,
               .reads_in_bulk = true,
               .identity_prefix = "system "},
    .open = open_source,
    .close = close_source,
    .check = pg_source_check,
    .identify = pg_source_identify,
    .current_lsn = pg_source_current_lsn,
    .stream = pg_source_stream,
    .find_fork = pg_source_find_fork,
    .mark_timeline = pg_source_mark_timeline,
    .slots = &slots,
    .catalog = &catalog,
    .snapshot = &snapshot,
    .handover = &handover,
};
