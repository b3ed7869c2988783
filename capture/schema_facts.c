#include "capture/schema_facts.h"

#include "audit/describe.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/schema_audit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    MOST_NOTE_FACTS = 20000, /* No further kind joins a note past it: a channel limits its size. */
};

static struct fact unread_mark(const char *sentence)
{
    return (struct fact){FACT_DIFFERENCE, "schema", "(unread)", sentence};
}

static char *digest_of(const struct facts *facts, const char *kind)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if (text_equal(fact->kind, kind)) {
            hash = XXH64(fact->parent, strlen(fact->parent), hash);
            hash = XXH64(fact->name, strlen(fact->name), hash);
            hash = XXH64(fact->value, strlen(fact->value), hash);
        }
    }
    return mem_format("%016" PRIx64, hash);
}

/* False if it has not changed. */
static bool add_kind(struct schema_facts *known, const struct facts *all, const char *kind,
                     struct facts *batch)
{
    char *digest = digest_of(all, kind);
    char *earlier = map_put(&known->digests, kind, strlen(kind), digest);
    bool is_changed = !text_equal(earlier, digest);
    free(earlier);
    for (size_t i = 0; is_changed && i < all->count; i++) {
        if (text_equal(all->items[i].kind, kind)) {
            facts_add(batch, all->items[i]);
        }
    }
    if (is_changed) {
        facts_add(batch, (struct fact){FACT_DIGEST, "", kind, digest});
    }
    return is_changed;
}

/* Until the last note, the stored facts are of no one version. */
static void add_version(const struct schema_facts *known, bool is_last, struct facts *batch)
{
    struct fact fact =
        schema_version_fact(is_last ? &known->version : &SCHEMA_VERSION_UNSETTLED, &batch->arena);
    fact.value = known->is_logged ? fact.value : NULL;
    facts_add(batch, fact);
}

static bool store(struct schema_facts *known, struct site_client site, const char *group,
                  const struct facts *all, struct error *err)
{
    const char **kinds = (const char **)mem_zeroed(audit_kind_count, sizeof *kinds);
    size_t count = 0;
    struct facts batch = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < audit_kind_count; i++) {
        if (add_kind(known, all, audit_kinds[i], &batch)) {
            kinds[count++] = audit_kinds[i];
        }
        bool is_last = i + 1 == audit_kind_count;
        if (is_last) {
            facts_add(&batch, unread_mark(NULL));
        }
        if (is_last || batch.count > MOST_NOTE_FACTS) {
            add_version(known, is_last, &batch);
            const struct note note = {NOTE_FACTS, group,
                                      .facts = {batch.items, batch.count, kinds, count}};
            ok = site_client_note(site, &note, err);
            facts_free(&batch);
            count = 0;
        }
    }
    free((void *)kinds);
    return ok;
}

bool schema_facts_is_logged(struct source *source, bool *is_logged, struct error *err)
{
    struct source_ddl ddl = {0};
    bool ok = source_read_ddl(source, &ddl, err);
    *is_logged = ddl.is_on;
    return ok;
}

/* If the stamp is the same before and after, the facts are of the schema at an LSN in between. */
static bool describe(struct schema_facts *known, struct source *source, int timeout_ms,
                     struct facts *facts, struct error *err)
{
    if (!known->is_logged) {
        return source_describe(source, timeout_ms, facts, err);
    }
    lsn_t lsn = LSN_NONE;
    int64_t stamp = 0;
    struct error cause;
    if (!source_current_lsn(source, &lsn, err)) {
        return false;
    }
    bool ok = source_describe(source, timeout_ms, facts, err);
    if (!source_stamp(source, &stamp, ok ? err : &cause)) {
        return false;
    }
    known->version = stamp == known->stamp ? (struct schema_version){stamp, lsn, LSN_NONE, lsn}
                                           : SCHEMA_VERSION_UNSETTLED;
    if (!ok && stamp != known->stamp && err->kind != ERROR_UNAVAILABLE) {
        err->kind = ERROR_HELD; /* An object has gone while it was being read. */
    }
    return ok;
}

bool schema_facts_update(struct schema_facts *known, struct site_client site, struct source *source,
                         const char *group, int timeout_ms, struct error *err)
{
    int64_t stamp = 0;
    bool is_logged = false;
    if (!schema_facts_is_logged(source, &is_logged, err) || !source_stamp(source, &stamp, err)) {
        return false;
    }
    if (known->is_stored && known->stamp == stamp && known->is_logged == is_logged &&
        (!is_logged || known->version.stamp == stamp)) {
        return true;
    }
    known->is_stored = true;
    known->is_logged = is_logged;
    known->stamp = stamp;
    struct facts facts = {0};
    bool ok =
        describe(known, source, timeout_ms, &facts, err) && store(known, site, group, &facts, err);
    facts_free(&facts);
    if (!ok) {
        schema_facts_forget(known);
    }
    return ok;
}

bool schema_facts_refine(struct schema_facts *known, struct site_client site, const char *group,
                         struct schema_version version, struct error *err)
{
    schema_version_merge(&version, &known->version);
    if (memcmp(&version, &known->version, sizeof version) == 0) {
        return true;
    }
    struct arena arena = {0};
    const struct fact fact = schema_version_fact(&version, &arena);
    bool ok = site_client_note(site, &(struct note){NOTE_FACTS, group, .facts = {&fact, 1}}, err);
    arena_free(&arena);
    known->version = ok ? version : known->version;
    return ok;
}

void schema_facts_forget(struct schema_facts *known)
{
    map_free(&known->digests, free);
    *known = (struct schema_facts){.is_logged = known->is_logged};
}

bool schema_facts_mark_unread(struct site_client site, const char *group, const struct error *cause,
                              struct error *err)
{
    char *sentence = mem_format("the source's schema may have changed, and capture has been unable "
                                "to read it since: %s",
                                cause->message);
    const struct fact mark = unread_mark(sentence);
    bool ok = site_client_note(site, &(struct note){NOTE_FACTS, group, .facts = {&mark, 1}}, err);
    free(sentence);
    return ok;
}
