/* pg_dump works out dependencies only for an archive, so it writes one, and pg_restore prints it.
 * Both write to files in memory, which no kill can leave behind. */
#include "targets/postgres/dump.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "db/postgres.h"
#include "db/stall.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 * 1024,
    VERSION_PER_MAJOR = 10000,
    BUSY_MS = 1000,
};

/* Ends with NULL once it has a word. */
struct words {
    char **items;
    size_t count;
    size_t capacity;
};

struct command {
    struct words arguments;
    struct words environment; /* Before our own, whose variables of the same name it replaces. */
    struct buf input;
    struct sql *beside;      /* A connection to the server that it talks to, or NULL; */
    const char *application; /* and its application_name there. */
    struct arena arena;
};

static void add_word(struct words *words, char *word)
{
    words->items = (char **)mem_grow((void *)words->items, &words->capacity, words->count + 2,
                                     sizeof *words->items);
    words->items[words->count++] = word;
    words->items[words->count] = NULL;
}

static void add_argument(struct command *command, const char *start, const char *rest)
{
    add_word(&command->arguments, arena_format(&command->arena, "%s%s", start, rest));
}

static void command_free(struct command *command)
{
    free((void *)command->arguments.items);
    free((void *)command->environment.items);
    buf_free(&command->input);
    arena_free(&command->arena);
}

static void inherit_environment(struct words *environment)
{
    size_t own_count = environment->count;
    for (char **setting = environ; *setting != NULL; setting++) {
        bool replaced = false;
        for (size_t i = 0; i < own_count; i++) {
            const char *own = environment->items[i];
            replaced = replaced || strncmp(*setting, own, strcspn(own, "=") + 1) == 0;
        }
        if (!replaced) {
            add_word(environment, *setting);
        }
    }
}

static bool read_all(int fd, struct buf *out)
{
    for (;;) {
        ssize_t size = pread(fd, buf_reserve(out, READ_SIZE), READ_SIZE, (off_t)out->size);
        if (size <= 0) {
            return size == 0;
        }
        out->size += (size_t)size;
    }
}

static int64_t processor_ms(pid_t pid)
{
    clockid_t clock = 0;
    struct timespec used = {0};
    if (clock_getcpuclockid(pid, &clock) == 0) {
        (void)clock_gettime(clock, &used);
    }
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

/* Kills the program if its server has stalled, unless it is busy by itself. `ended` is a pipe that
 * only it holds open. */
static void watch_program(const struct command *command, pid_t pid, int ended, struct error *stall)
{
    for (int64_t used_ms = 0; command->beside != NULL;) {
        struct error cause = {0};
        if (postgres_await_client(command->beside, command->application, ended, &cause)) {
            return;
        }
        int64_t before_ms = used_ms;
        used_ms = processor_ms(pid);
        if (used_ms - before_ms < BUSY_MS) {
            *stall = cause;
            (void)kill(pid, SIGKILL);
            return;
        }
    }
}

static bool spawn_and_wait(struct command *command, const int files[3], int *status,
                           struct error *stall)
{
    int ended[2];
    if (pipe2(ended, O_CLOEXEC) != 0) {
        return false;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++) {
        posix_spawn_file_actions_adddup2(&actions, files[i], i);
    }
    posix_spawn_file_actions_adddup2(&actions, ended[1], 3);
    inherit_environment(&command->environment);
    pid_t pid = 0;
    int cause = posix_spawnp(&pid, command->arguments.items[0], &actions, NULL,
                             command->arguments.items, command->environment.items);
    posix_spawn_file_actions_destroy(&actions);
    close(ended[1]);
    if (cause == 0) {
        watch_program(command, pid, ended[0], stall);
    }
    close(ended[0]);
    if (cause != 0) {
        errno = cause;
        return false;
    }
    while (waitpid(pid, status, 0) < 0) {
        if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

static bool run(struct command *command, struct buf *output, struct error *err)
{
    const char *program = command->arguments.items[0];
    int files[3];
    bool ok = true;
    for (int i = 0; i < 3; i++) {
        files[i] = memfd_create("lockstep", MFD_CLOEXEC);
        ok = ok && files[i] >= 0;
    }
    int status = 0;
    struct error stall = {0};
    struct buf complaints = {0};
    struct buf *input = &command->input;
    ok = ok && pwrite(files[0], buf_text(input), input->size, 0) == (ssize_t)input->size &&
         spawn_and_wait(command, files, &status, &stall) && read_all(files[1], output) &&
         read_all(files[2], &complaints);
    if (!ok) {
        error_record_errno(err, "cannot run %s", program);
    } else if (stall.kind != ERROR_NONE) {
        *err = stall;
        ok = error_wrap(err, "%s", program);
    } else if (status != 0) {
        const char *text = buf_text(&complaints);
        const char *cause = strstr(text, "error: ");
        cause = cause != NULL ? cause + strlen("error: ") : text;
        ok = error_set(err, ERROR_FAILED, "%s failed: %.*s", program, (int)strcspn(cause, "\n"),
                       cause);
    }
    for (int i = 0; i < 3; i++) {
        if (files[i] >= 0) {
            close(files[i]);
        }
    }
    buf_free(&complaints);
    return ok;
}

/* Of the pg_dump whose path starts with `folder`; 0 if there is none. */
static long major_version(const char *folder)
{
    struct command command = {0};
    struct buf output = {0};
    struct error ignored;
    add_argument(&command, folder, "pg_dump");
    add_argument(&command, "--version", "");
    const char *number = run(&command, &output, &ignored) ? strstr(buf_text(&output), ") ") : NULL;
    long major = number != NULL ? strtol(number + 2, NULL, 10) : 0;
    buf_free(&output);
    command_free(&command);
    return major;
}

/* With a slash at its end, or "" for PATH. Among installed versions the oldest that will do is
 * best, as a newer one may write SQL that the target does not know. */
static char *find_folder(long needed, struct error *err)
{
    const char *chosen = getenv("PG_BINDIR");
    if (chosen != NULL && chosen[0] != '\0') {
        char *folder = mem_format("%s/", chosen);
        if (major_version(folder) >= needed) {
            return folder;
        }
        free(folder);
    }
    glob_t found = {0};
    char *best = NULL;
    long best_major = 0;
    (void)glob("{/usr/lib/postgresql/*,/usr/pgsql-*}/bin/", GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i <= found.gl_pathc && best_major != needed; i++) {
        const char *folder = i < found.gl_pathc ? found.gl_pathv[i] : "";
        long major = major_version(folder);
        if (major >= needed && (best == NULL || major < best_major)) {
            free(best);
            best = mem_strdup(folder);
            best_major = major;
        }
    }
    globfree(&found);
    if (best == NULL) {
        error_record(err, ERROR_FAILED, "found no pg_dump of version %ld or later", needed);
        error_record_hint(err,
                          "install postgresql-client-%ld, set PG_BINDIR to the folder that has it, "
                          "or create the tables at the target yourself",
                          needed);
    }
    return best;
}

static void add_parameter(struct buf *text, const char *keyword, const char *value)
{
    buf_add_format(text, "%s='", keyword);
    for (const char *at = value; *at != '\0'; at++) {
        buf_add_text(text, *at == '\'' || *at == '\\' ? "\\" : "");
        buf_add_char(text, *at);
    }
    buf_add_text(text, "' ");
}

/* Anyone can read a process's arguments, so secrets go another way. libpq has no variable for a
 * key's passphrase: that one goes in a service file, which is the program's standard input.
 * `pinned`, unless NULL, is the server options to which lc_monetary is added. */
static bool add_connection(struct command *command, const struct url *url, const char *pinned,
                           struct error *err)
{
    PQconninfoOption *options = PQconninfoParse(url->location, NULL);
    if (options == NULL) {
        return error_set(err, ERROR_INPUT, "URL %s is not valid", url->display);
    }
    struct buf text = {0};
    for (const PQconninfoOption *option = options; option->keyword != NULL; option++) {
        if (option->val == NULL) {
            continue;
        }
        if (text_equal(option->keyword, "password")) {
            add_word(&command->environment,
                     arena_format(&command->arena, "PGPASSWORD=%s", option->val));
        } else if (option->dispchar[0] == '*') {
            if (command->input.size == 0) {
                buf_add_text(&command->input, "[lockstep]\n");
                add_word(&command->environment,
                         arena_strdup(&command->arena, "PGSERVICE=lockstep"));
                add_word(&command->environment,
                         arena_strdup(&command->arena, "PGSERVICEFILE=/proc/self/fd/0"));
            }
            buf_add_format(&command->input, "%s=%s\n", option->keyword, option->val);
        } else {
            add_parameter(&text, option->keyword, option->val);
        }
    }
    if (pinned != NULL) {
        add_parameter(&text, "options",
                      arena_format(&command->arena, "%s -c lc_monetary=C", pinned));
    }
    buf_add_format(&text, "application_name='%s' connect_timeout=%d", command->application,
                   stall_limit_ms() / 1000);
    add_argument(command, "--dbname=", buf_text(&text));
    buf_free(&text);
    PQconninfoFree(options);
    return true;
}

/* pg_dump locks every table that it describes, and gives up at one that it may not read. */
static bool exclude_unreadable(struct command *command, struct sql *db, struct error *err)
{
    struct sql_rows *rows = sql_query(
        db,
        "SELECT '\"' || replace(n.nspname, '\"', '\"\"') || '\".\"'"
        " || replace(c.relname, '\"', '\"\"') || '\"', " POSTGRES_TABLE_NAME
        " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
        " WHERE c.relkind IN ('r', 'p') AND n.nspname !~ "
        "'^(pg_|information_schema$|lockstep(_source)?$)'"
        " AND NOT (has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'))",
        NULL, err);
    while (sql_rows_next(rows)) {
        add_argument(command, "--exclude-table=", sql_rows_text(rows, 0));
        log_warning("table %s is not created at the target: the source's user may not read it",
                    sql_rows_text(rows, 1));
    }
    return sql_rows_end(rows);
}

bool pg_dump_check(struct sql *db, struct error *err)
{
    char *folder = find_folder(PQserverVersion(postgres_handle(db)) / VERSION_PER_MAJOR, err);
    bool found = folder != NULL;
    free(folder);
    return found;
}

char *pg_dump_schema(struct sql *db, const struct url *url, bool pins_money, struct error *err)
{
    static const char *const options[] = {
        "--schema-only",
        "--format=custom",
        "--no-publications",
        "--no-subscriptions",
        "--exclude-schema=lockstep|lockstep_source",
        "--quote-all-identifiers",
        "--no-password",
        "--lock-wait-timeout=60000",
    };
    char *folder = find_folder(PQserverVersion(postgres_handle(db)) / VERSION_PER_MAJOR, err);
    if (folder == NULL) {
        return NULL;
    }
    struct command dump = {.beside = db};
    dump.application = arena_format(&dump.arena, "lockstep pg_dump %d", postgres_backend_pid(db));
    add_argument(&dump, folder, "pg_dump");
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        add_argument(&dump, options[i], "");
    }
    add_argument(&dump, "--encoding=", PQparameterStatus(postgres_handle(db), "client_encoding"));
    struct command print = {0};
    add_argument(&print, folder, "pg_restore");
    add_argument(&print, "--verbose", "");
    add_argument(&print, "--no-tablespaces", "");
    add_argument(&print, "--file=-", "");

    struct buf script = {0};
    bool ok = add_connection(&dump, url, pins_money ? PQoptions(postgres_handle(db)) : NULL, err) &&
              exclude_unreadable(&dump, db, err) && run(&dump, &print.input, err) &&
              run(&print, &script, err);
    char *text = ok ? buf_take(&script) : NULL;
    buf_free(&script);
    command_free(&dump);
    command_free(&print);
    free(folder);
    return text;
}
