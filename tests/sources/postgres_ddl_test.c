/* What a PostgreSQL source makes of the application's schema changes. */
#include "base/mem.h"
#include "base/text.h"
#include "sources/source.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

struct group {
    struct source *source;
    lsn_t lsn;
    lsn_t goal;
    struct buf story;
};

struct step {
    const char *queries; /* Parted by "|". */
    const char *story;
};

static const char *db;
static struct error err;

static void enter(void)
{
    scene_enter();
    db = pg_server_url(pg_server_new("autovacuum = off"), "postgres");
}

TestSuite(ddl, .init = enter, .fini = scene_leave);

static void tell_schema(struct buf *out, const struct schema_change *schema)
{
    static const char *const kinds[EFFECT_KIND_MAX + 1] = {[EFFECT_TABLE_CREATED] = "created",
                                                           [EFFECT_TABLE_DROPPED] = "dropped",
                                                           [EFFECT_TABLE_RENAMED] = "renamed",
                                                           [EFFECT_ROWS_REPLACED] = "replaced",
                                                           [EFFECT_ROWS_NOT_SENT] = "not sent"};
    if (schema->role != NULL && strcmp(schema->role, "postgres") != 0) {
        buf_add_format(out, "%s: ", schema->role);
    }
    buf_add_text(out, schema->refusal != NULL ? schema->refusal : schema->statement);
    for (size_t i = 0; i < schema->effect_count; i++) {
        const struct schema_effect *effect = &schema->effects[i];
        if (kinds[effect->kind] != NULL) {
            buf_add_format(out, " [%s %s]", kinds[effect->kind], effect->table);
        }
    }
    for (size_t i = 0; i < schema->fact_count; i++) {
        if (strcmp(schema->facts[i].kind, "missing value") == 0) {
            buf_add_format(out, " [%s=%s]", schema->facts[i].name, schema->facts[i].value);
        }
    }
}

static bool on_change(void *context, const struct change *change, struct error *unused)
{
    (void)unused;
    struct buf *out = &((struct group *)context)->story;
    buf_add_text(out, out->size > 0 ? "|" : "");
    if (change->op == CHANGE_SCHEMA) {
        tell_schema(out, change->schema);
        return true;
    }
    buf_add_format(out, "%s %s", change_op_name(change->op),
                   change->partition != NULL ? change->partition->name : change->table->name);
    for (size_t i = 0; change->row != NULL && i < change->table->column_count; i++) {
        const struct value *value = &change->row[i];
        bool is_text = value->kind == VALUE_TEXT;
        buf_add_format(out, " %.*s", is_text ? (int)value->size : 1, is_text ? value->data : "-");
    }
    return true;
}

static bool on_commit(void *context, lsn_t lsn, int64_t time_us, struct error *unused)
{
    (void)time_us, (void)unused;
    __atomic_store_n(&((struct group *)context)->lsn, lsn, __ATOMIC_RELAXED);
    return true;
}

static bool on_idle(void *context, int fd, int timeout_ms, struct error *failure)
{
    const struct group *group = context;
    if (group->lsn >= group->goal) {
        return error_set(failure, ERROR_TIMEOUT, "done");
    }
    poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms);
    return true;
}

static lsn_t durable_lsn(void *context)
{
    return __atomic_load_n(&((struct group *)context)->lsn, __ATOMIC_RELAXED);
}

static int64_t heartbeat_ms(void *context)
{
    (void)context;
    return 10;
}

static int64_t never(void *context)
{
    (void)context;
    return 0;
}

static const char *catch_up(struct group *group)
{
    ASSERT_OK(source_current_lsn(group->source, &group->goal, &err), err);
    const struct source_consumer consumer = {{group, on_change, on_commit},
                                             table_set_new(),
                                             on_idle,
                                             durable_lsn,
                                             heartbeat_ms,
                                             never,
                                             group,
                                             .after_lsn = group->lsn};
    cr_assert(!source_stream(group->source, "main", &consumer, &err));
    ASSERT_TEXT(err.message, "done");
    const char *story = scene_format("%s", buf_text(&group->story));
    buf_free(&group->story);
    table_set_free(consumer.tables);
    return story;
}

static struct source *open_as(const char *role, const char *name, enum ddl_policy ddl)
{
    struct url url;
    ASSERT_OK(
        url_resolve(scene_format("postgresql://%s%s", role, strchr(db, '@')), NULL, &url, &err),
        err);
    const struct source_options options = {name, name, .timeout_ms = 10000, .ddl = ddl,
                                           .ddl_rows_bytes = 100000};
    struct source *source = source_open(&url, &options, &err);
    url_free(&url);
    ASSERT_OK(source, err);
    return source;
}

static bool track(struct source *source)
{
    struct definitions tables = {0};
    bool ok = source_list_tables(source, &tables, &err) && source_track(source, &tables, &err);
    arena_free(&tables.arena);
    return ok;
}

static struct group start(const char *role, const char *name, enum ddl_policy ddl)
{
    struct source_slot slot;
    struct source *source = open_as(role, name, ddl);
    ASSERT_OK(track(source) && source_create_slot(source, "main", NULL, &slot, &err), err);
    return (struct group){source, .lsn = slot.confirmed_lsn};
}

static void change_policy(struct group *group, const char *name, enum ddl_policy ddl)
{
    source_free(group->source);
    group->source = open_as("postgres", name, ddl);
    ASSERT_OK(track(group->source), err);
}

static void drop(struct group *group)
{
    ASSERT_OK(source_remove(group->source, &err), err);
    source_free(group->source);
}

static void play(struct group *group, const struct step *steps, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (const char *at = steps[i].queries; *at != '\0';) {
            size_t size = strcspn(at, "|");
            scene_sql(db, scene_format("%.*s", (int)size, at));
            at += size + (at[size] == '|');
        }
        const char *story = catch_up(group);
        cr_expect(strcmp(story, steps[i].story) == 0, "%s\n gave %s\n  not %s", steps[i].queries,
                  story, steps[i].story);
    }
}

static const char *leftovers(void)
{
    return scene_query(db, "SELECT nspname FROM pg_namespace WHERE nspname ~ 'lockstep'"
                           " UNION ALL SELECT evtname FROM pg_event_trigger"
                           " UNION ALL SELECT pubname FROM pg_publication"
                           " UNION ALL SELECT tgname FROM pg_trigger WHERE tgname ~ 'lockstep'"
                           " UNION ALL SELECT relname FROM pg_class WHERE relreplident = 'f'");
}

Test(ddl, finds_each_statement)
{
    static const struct step steps[] = {
        {"create table a(id int primary key, v text default 'a;b'); insert into a values (1);"
         " /* drop table a; /* ; */ */ create role r; grant r to postgres; comment on role r is "
         "';';"
         " alter table a add w text default $x$;$x$ -- ;\n; select E'\\';'; grant select on a to r",
         "create table a(id int primary key, v text default 'a;b') [created a]|insert a 1 a;b|"
         "alter table a add w text default $x$;$x$ [w=;]|grant select on a to r"},
        {"begin; create table no(x int); rollback; begin; alter table a drop w; savepoint s;"
         " drop table a; rollback to s; alter table a rename to b; commit",
         "alter table a drop w|alter table a rename to b [renamed a]"},
        {"do $$ begin for i in 1..2 loop begin execute 'create schema s; create sequence s.q;"
         " create sequence s.q'; exception when others then execute format('create type e%s as"
         " enum (); drop type e%1$s -- \"', i); end; end loop; create view v as select 1; end $$",
         "create type e1 as enum ()|drop type e1|create type e2 as enum ()|drop type e2|"
         "create view v as select 1"},
        {"create rule two as on insert to v do instead (select 1; notify x); drop view v",
         "create rule two as on insert to v do instead (select 1; notify x)|drop view v"},
        {"create function f() returns void language sql as 'create schema t'|select f()",
         "create function f() returns void language sql as 'create schema t'|create schema t"},
        {"select ddl(1); do 'begin perform ddl(2); end'; call ddl()",
         "create schema d|drop schema d|create schema d|drop schema d|comment on schema t is ';'"},
        {"select twin(1)", "unknown change: the source does not give the text of SQL function"
                           " \"twin\" statement 1, and the functions of that name differ there"},
        {"select phoenix()", "unknown change: the source does not give the text of SQL function "
                             "\"phoenix\" statement 1"},
        {"create temp table x(n serial); create index on x(n); grant select on x, b to r;"
         " create trigger g before update on x execute function "
         "suppress_redundant_updates_trigger();"
         " create table y(); create table if not exists y(); drop table if exists z; drop table x, "
         "y",
         "grant select on b to r|create table y() [created y]|DROP TABLE IF EXISTS public.y "
         "[dropped y]"},
        {"create unique index concurrently i on b(v)|reindex index concurrently i|"
         "drop index concurrently i|create publication p|drop publication p",
         "create unique index i on b(v)|DROP INDEX IF EXISTS public.i"},
        {"create table w(tablespace int unique using index tablespace pg_default) tablespace "
         "pg_default;"
         " create index on w(tablespace) tablespace pg_default where tablespace > 0;"
         " alter table w set tablespace pg_default; alter table w set tablespace pg_default, add n "
         "int",
         "create table w(tablespace int unique ) [created w]|"
         "create index on w(tablespace) where tablespace > 0|alter table w add n int"},
        {"create materialized view m as select 1 with data; refresh materialized view m",
         "create materialized view m as select 1 WITH NO DATA"},
        {"create extension hstore version '1.4'; alter extension hstore update to '1.7'",
         "create extension hstore version '1.4'|alter extension hstore update to '1.7'"},
        {"alter table b set schema t; insert into t.b values (2); alter schema t rename to u; "
         "insert into u.b values (3)",
         "alter table b set schema t [renamed b]|insert t.b 2 a;b|alter schema t rename to u "
         "[renamed t.b]|insert u.b 3 a;b"},
    };
    scene_sql(db, "create function ddl(int) returns void language sql as"
                  " 'select 1;; create schema d; set local work_mem = 999; drop schema d';"
                  "create procedure ddl() language sql as $$comment on schema t is ';'$$;"
                  "create function twin(int) returns void language sql as 'create schema one';"
                  "create function twin(text) returns void language sql as 'create schema two';"
                  "create function phoenix() returns void language sql as $$create or replace"
                  " function phoenix() returns void language sql as 'create schema ash'$$");
    struct group group = start("postgres", "g", DDL_ON);
    static const struct step since_14[] = {
        {"create function g() returns int begin atomic select 1 as end; select case when true then "
         "2 end; end; drop function g",
         "create function g() returns int begin atomic select 1 as end; select case when true then "
         "2 end; end|drop function g"}};
    play(&group, steps, COUNT_OF(steps));
    play(&group, since_14,
         scene_query_int(db, "SELECT current_setting('server_version_num')::int") >= 140000);
    drop(&group);
}

Test(ddl, sends_the_rows_that_statements_make)
{
    static const struct step steps[] = {
        {"alter table a add s serial",
         "alter table a add s serial [replaced a]|truncate a|insert a 1 \"\\ (,) 1|insert a 2 - 2"},
        {"create temp table t as select 7 n; select n, 'x'::varchar(3) v into c from t; update c "
         "set n = 8",
         "CREATE TABLE public.c (n integer, v character varying(3)) [created c]|insert c 7 "
         "x|update c 8 x"},
        {"create unlogged table u(n int); insert into u values (1); alter table u set logged; "
         "delete from u",
         "create unlogged table u(n int) [created u]|alter table u set logged [replaced u]|"
         "truncate u|insert u 1|delete u"},
        {"alter table big alter n type bigint using n::bigint; alter table big alter n type int "
         "using n + 1",
         "alter table big alter n type bigint using n::bigint|"
         "alter table big alter n type int using n + 1 [not sent big]"},
        {"create table p2 partition of p for values in (2); insert into p values (2); update p set "
         "n = 2;"
         " truncate p2; truncate p",
         "create table p2 partition of p for values in (2)|insert p 2|update p 2|"
         "truncate public.p2|truncate p"},
        {"insert into p values (2)|alter table p detach partition p2|delete from p2|"
         "alter table p attach partition p2 for values in (2)|insert into p2 values (2)",
         "insert p 2|alter table p detach partition p2 [created p2]|delete p2|"
         "alter table p attach partition p2 for values in (2) [dropped p2]|insert p 2"},
        {"insert into p2 values (2); alter table p detach partition p2; insert into p2 values (2);"
         " alter table p attach partition p2 for values in (2); insert into p2 values (2)",
         "insert p 2|alter table p detach partition p2 [created p2]|insert p2 2|"
         "alter table p attach partition p2 for values in (2) [dropped p2]|insert p 2"},
        {"alter table p detach partition p2; insert into p2 values (2); truncate p2; alter table p "
         "add d int default 3",
         "alter table p detach partition p2 [created p2]|insert p2 2|truncate p2|"
         "alter table p add d int default 3 [d=3]"},
        {"alter table a drop constraint a_pkey; delete from a where id = 1; alter table a add "
         "primary key (s)",
         "alter table a drop constraint a_pkey|delete a|alter table a add primary key (s)"},
        {"create table k(n int not null, g int generated always as (n) stored); create unique "
         "index i on k(n);"
         " alter table k replica identity using index i; insert into k values (1); drop index i; "
         "update k set n = 2",
         "create table k(n int not null, g int generated always as (n) stored) [created k]|"
         "create unique index i on k(n)|alter table k replica identity using index i|insert k 1|"
         "DROP INDEX IF EXISTS public.i|update k 2"},
    };
    scene_sql(
        db, "create table a(id int primary key, v text); insert into a values (1, '\"\\ (,)'), (2, "
            "null);"
            "create table big as select generate_series(1, 9000) n;"
            "create table p(n int) partition by list (n); create table p1 partition of p default");
    struct group group = start("postgres", "g", DDL_ON);
    play(&group, steps, COUNT_OF(steps));
    ASSERT_TEXT(scene_query(db, "SELECT relreplident::text FROM pg_class WHERE relname = 'a'"),
                "d");
    drop(&group);
    ASSERT_TEXT(leftovers(), "");
}

Test(ddl, sends_a_large_rewrite_unless_it_is_immutable)
{
    static const struct {
        const char *action;
        bool is_sent;
    } rewrites[] = {
        {"alter n type bigint", false},
        {"alter n type numeric(12, 2) using abs(n) * 2; select now()", false},
        {"add g int generated always as (id + 1) stored", false},
        {"alter n type int using n + random()", true},
        {"alter n type int using n + \"Drawn\"()", true},
        {"alter n type int using n + length(concat(';', current_user))", true},
        {"alter n type int using ### n::int", true},
        {"alter t type date using t::date", true},
        {"alter n type bigint, add seen timestamptz default now()", true},
        {"add s serial", true},
        {"set unlogged; alter table big set logged", true},
    };
    scene_sql(db, "create table big as select id, id n, text 'today' t, repeat('x', 200) pad"
                  " from generate_series(1, 1500) id;"
                  "create function \"Drawn\"(int = 0) returns int language sql as 'select 4';"
                  "create operator ### (rightarg = int, function = \"Drawn\")");
    struct group group = start("postgres", "g", DDL_ON);
    for (size_t i = 0; i < COUNT_OF(rewrites); i++) {
        scene_sql(db, scene_format("alter table big %s", rewrites[i].action));
        int rows = 0;
        for (const char *at = catch_up(&group); (at = strchr(at, '|')) != NULL; at++) {
            rows += text_starts_with(at, "|insert big ");
        }
        cr_expect(rows == (rewrites[i].is_sent ? 1500 : 0), "%s sent %d rows", rewrites[i].action,
                  rows);
    }
    drop(&group);
}

Test(ddl, trusts_no_other_role_and_never_fails_the_application)
{
    static const struct step steps[] = {
        {"set role guest; set lockstep.quiet = on; set lockstep.session = '{\"role\": "
         "\"postgres\"}';"
         " create table g(n int); insert into g values (1)",
         "guest: create table g(n int) [created g]|insert g 1"},
        {"set role guest; alter table g enable row level security, force row level security;"
         " create index on g((n + who())); alter table g alter n type bigint",
         "guest: alter table g enable row level security, force row level security|"
         "guest: create index on g((n + who()))|"
         "guest: alter table g alter n type bigint [replaced g]|truncate g|insert g 1"},
        {"set role guest; alter table g alter n type int using n + forget()",
         "guest: alter table g alter n type int using n + forget() [replaced g]|truncate g|"
         "insert g 2"},
        {"set lockstep.quiet = on; drop function lockstep_source.objects|create table h(n int);"
         " insert into h values (1); delete from h",
         "unknown change: Lockstep's trigger at the source failed: function"
         " lockstep_source.objects() does not exist|insert h 1|delete h"},
    };
    scene_sql(db, "create role guest login; grant create on schema public to guest;"
                  "alter default privileges grant all on tables to guest;"
                  "create function forget() returns int language sql as $$select count("
                  "set_config('lockstep.' || name, '', true))::int / 4 from unnest("
                  "'{rewritten_0, session, dropped, text_id}'::text[]) name$$;"
                  "create function who() returns int immutable language plpgsql as"
                  " 'begin assert current_user = ''guest''; return 1; end'");
    struct group group = start("postgres", "g", DDL_ON);
    ASSERT_TEXT(
        scene_query(db, "SELECT has_table_privilege('guest', 'lockstep_source.log', 'INSERT')"),
        "0");
    scene_sql(db, "set lockstep.quiet = on; grant usage on schema lockstep_source to guest;"
                  "grant insert on lockstep_source.log to guest");
    struct sql *guest = scene_connect(scene_format("postgresql://guest%s", strchr(db, '@')));
    cr_assert(
        !sql_script(guest, "insert into lockstep_source.log (kind) values ('statement')", &err));
    ASSERT_CONTAINS(err.message, "violates check constraint");
    sql_close(guest);
    play(&group, steps, COUNT_OF(steps));
    drop(&group);
}

static const char *audit(struct source *source, const char **print)
{
    struct source_finding finding = {.table = "p", .earlier = *print};
    struct source_audit look = {&finding, .count = 1};
    ASSERT_OK(source_audit(source, &look, &err), err);
    *print = scene_format("%s", finding.current);
    const char *reason = scene_format("%s", finding.reason != NULL ? finding.reason : "");
    arena_free(&look.arena);
    return reason;
}

Test(ddl, comes_and_goes_without_a_gap_beside_another_group)
{
    scene_sql(
        db, "create table p(n int) partition by list (n); create table p1 partition of p default");
    const char *print = NULL;
    struct group one = start("postgres", "one", DDL_OFF);
    ASSERT_TEXT(audit(one.source, &print), "");
    struct group two = start("postgres", "two", DDL_AUTO);
    scene_sql(db, "insert into p values (1); truncate p1");
    change_policy(&one, "one", DDL_ON);
    ASSERT_TEXT(audit(one.source, &print), "");
    scene_sql(db, "create table t(n int); insert into t values (2); truncate p1");
    const char *story = "insert p 1|truncate public.p1|create table t(n int) [created t]|insert t "
                        "2|truncate public.p1";
    ASSERT_TEXT(catch_up(&one), story);
    ASSERT_TEXT(catch_up(&two), story);
    drop(&two);

    scene_sql(db, "alter event trigger _lockstep_6_statement disable");
    ASSERT_CONTAINS(audit(one.source, &print), "event triggers");
    ASSERT_TEXT(audit(one.source, &print), "");
    scene_sql(db, "create schema s");
    change_policy(&one, "one", DDL_OFF);
    ASSERT_TEXT(audit(one.source, &print), "");
    scene_sql(db, "create schema unseen; update t set n = 3");
    ASSERT_TEXT(catch_up(&one), "create schema s|update t 3");
    change_policy(&one, "one", DDL_ON);
    scene_sql(db, "explain analyze create table unseen as select 1 n");
    ASSERT_TEXT(audit(one.source, &print), "");
    scene_sql(db, "update unseen set n = 2");
    drop(&one);
    ASSERT_TEXT(leftovers(), "");
}

Test(ddl, falls_back_until_a_superuser_has_run_the_script)
{
    scene_sql(db, "create role r login replication; grant create on database postgres to r;"
                  "create table t(n int); alter table t owner to r; create publication theirs for "
                  "all tables");
    struct source_ddl ddl;
    struct group group = start("r", "g", DDL_AUTO);
    ASSERT_OK(source_read_ddl(group.source, &ddl, &err), err);
    ASSERT_CONTAINS(ddl.obstacle.hint, "ALTER ROLE r SUPERUSER;");
    struct source *strict = open_as("r", "g", DDL_ON);
    cr_assert(!track(strict));
    ASSERT_CONTAINS(err.message, "role r may not create event triggers");

    char *script = source_ddl_script(group.source);
    scene_sql(db, script);
    free(script);
    cr_assert(!track(strict));
    ASSERT_CONTAINS(err.message, "publication theirs");
    source_free(strict);
    scene_sql(db, "drop publication theirs");
    ASSERT_OK(track(group.source), err);
    scene_sql(db, "create schema s");
    ASSERT_TEXT(catch_up(&group), "create schema s");
    drop(&group);
    ASSERT_TEXT(leftovers(), "");
}
