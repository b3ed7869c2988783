#include "targets/postgres/sequence_move.h"

#include "base/mem.h"
#include "targets/sequence_margin.h"

#include <stdlib.h>

/* In numeric, which cannot overflow, and times `way`, so that a descending sequence rises too.
 * `base` is the first of the sequence's own steps at or past the rows ($2) and the sample ($6, used
 * if $7), and `room` is how many are left after it, up to the limit ($3). The gap ($4) takes at
 * most half of them. The goal does not depend on how far the sequence has come, so a repeat finds
 * it reached. */
static const char move_head[] =
    "WITH now AS (SELECT sign(seqincrement::numeric) AS way, abs(seqincrement::numeric) AS step,"
    "  seqstart::numeric AS start, last_value::numeric, is_called,"
    "  $6::int8::numeric - (1 - $7::int8) * seqincrement AS sampled"
    "  FROM pg_sequence, ";
static const char move_tail[] =
    " WHERE seqrelid = $1::text::regclass),"
    " rising AS (SELECT way, step, way * $3 AS top,"
    "  way * last_value - CASE WHEN is_called THEN 0 ELSE step END AS last,"
    "  way * coalesce(sampled, last_value) AS phase,"
    "  greatest(ceil(way * $2::text::numeric), way * sampled, way * start - step) AS used FROM "
    "now),"
    " aligned AS (SELECT *, used + mod(mod(phase - used, step) + step, step) AS base FROM rising),"
    " spaced AS (SELECT *, div(top - base, step) AS room FROM aligned),"
    " aimed AS (SELECT *, least(top, base + least($4, div(room, 2)) * step) AS goal FROM spaced),"
    " moved AS MATERIALIZED (SELECT *, CASE WHEN goal > last AND ($5 = 0 OR last < used)"
    "  THEN way * setval($1::text::regclass, (way * goal)::bigint) ELSE last END AS final"
    "  FROM aimed)"
    "SELECT CASE WHEN final + step <= top THEN (way * (final + step))::bigint END,"
    " div(room, 2) < $4 FROM moved";

/* A sequence that cycles has no "past the rows". It goes on from its sample ($2, used if $3) by the
 * margin ($4) or half its cycle, whichever is less; but not on a repeat ($5). */
static const char cycle_query[] =
    "WITH ring AS (SELECT sign(seqincrement::numeric) AS way, abs(seqincrement::numeric) AS step,"
    "  seqmin::numeric AS low, seqmax::numeric AS high FROM pg_sequence"
    "  WHERE seqrelid = $1::text::regclass),"
    " rising AS (SELECT way, step, least(way * low, way * high) AS bottom,"
    "  greatest(way * low, way * high) AS top, way * $2::int8 - (1 - $3::int8) * step AS used,"
    "  least($4::int8, div(high - low + step, 2 * step)) AS steps FROM ring),"
    " spaced AS (SELECT *, div(top - used, step) AS room FROM rising),"
    " moved AS MATERIALIZED (SELECT *, way * CASE WHEN $5::int8 <> 0"
    "  THEN pg_sequence_last_value($1::text::regclass) ELSE setval($1::text::regclass, (way *"
    "   greatest(bottom, CASE WHEN steps <= room THEN used + steps * step"
    "    ELSE bottom + (steps - room - 1) * step END))::bigint) END AS final FROM spaced)"
    "SELECT (way * CASE WHEN final + step <= top THEN final + step ELSE bottom END)::bigint, false"
    " FROM moved";

struct mover {
    struct sql *db;
    const struct promotion_request *request;
    bool is_repeat;
};

/* Its rows show how far the replicated transactions have taken a sequence only if it gives them its
 * own values, and only until it comes round. */
static int64_t margin_of(const struct mover *mover, const struct pg_sequence *sequence)
{
    bool rows_tell = sequence->replicated && sequence->unreadable == NULL && !sequence->cycles;
    return sequence_margin(mover->request, sequence->is_sampled ? &sequence->sampled : NULL,
                           rows_tell ? 0 : sequence->cache);
}

static struct sql_rows *move_round(const struct mover *mover, const struct pg_sequence *sequence,
                                   struct error *err)
{
    return sql_query(mover->db, cycle_query,
                     SQL_ARGS(sql_text(sequence->name), sql_int(sequence->sampled.last),
                              sql_int(sequence->sampled.is_used),
                              sql_int(margin_of(mover, sequence)), sql_int(mover->is_repeat)),
                     err);
}

static struct sql_rows *move_on(const struct mover *mover, struct pg_sequence *sequence,
                                struct error *err)
{
    char *furthest_query =
        mem_format("SELECT %s(NULL::numeric%s)::text", sequence->ascending ? "greatest" : "least",
                   buf_text(&sequence->values));
    char *move_query = mem_format("%s%s%s", move_head, sequence->name, move_tail);
    struct sql_rows *furthest = sql_query(mover->db, furthest_query, NULL, err);
    struct sql_rows *moved = NULL;
    if (furthest != NULL && sql_rows_next(furthest)) {
        moved =
            sql_query(mover->db, move_query,
                      SQL_ARGS(sql_text(sequence->name), sql_text(sql_rows_text(furthest, 0)),
                               sql_int(sequence->limit), sql_int(margin_of(mover, sequence)),
                               sql_int(mover->is_repeat),
                               sequence->is_sampled ? sql_int(sequence->sampled.last) : sql_null(),
                               sql_int(sequence->sampled.is_used)),
                      err);
    }
    sql_rows_free(furthest);
    free(move_query);
    free(furthest_query);
    return moved;
}

struct sql_rows *pg_sequence_move(struct sql *db, const struct promotion_request *request,
                                  bool is_repeat, struct pg_sequence *sequence, struct error *err)
{
    const struct mover mover = {db, request, is_repeat};
    return sequence->cycles && sequence->is_sampled ? move_round(&mover, sequence, err)
                                                    : move_on(&mover, sequence, err);
}
