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

bool schema_facts_update(struct schema_facts *known, struct site_client site, struct source *source,
                         const char *group, int timeout_ms, struct error *err)
{
    int64_t stamp = 0;
    if (!source_stamp(source, &stamp, err)) {
        return false;
    }
    if (known->is_stored && known->stamp == stamp) {
        return true;
    }
    struct facts facts = {0};
    bool ok =
        source_describe(source, timeout_ms, &facts, err) && store(known, site, group, &facts, err);
    facts_free(&facts);
    known->is_stored = true;
    known->stamp = stamp;
    if (!ok) {
        schema_facts_forget(known);
    }
    return ok;
}

void schema_facts_forget(struct schema_facts *known)
{
    map_free(&known->digests, free);
    *known = (struct schema_facts){0};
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
