#include "tests/support/pg_server.h"

#include "base/mem.h"
#include "base/path.h"
#include "db/postgres.h"
#include "tests/support/port.h"
#include "tests/support/scene.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct pg_server {
    struct pg_server *next;
    const char *folder;
    const char *data;
    const char *log;
    int port;
    int port_fd; /* Bound and never listening: it keeps the port ours while the server is down. */
    pid_t pid;   /* 0 while it is down. */
    pid_t sweeper;
    int sweeper_fd;
};

static struct pg_server *servers;
static int server_count;

const char *pg_server_program(const char *name)
{
    const char *chosen = getenv("PG_BINDIR");
    if (chosen != NULL && chosen[0] != '\0') {
        return scene_format("%s/%s", chosen, name);
    }
    glob_t found = {0};
    glob("/usr/lib/postgresql/*/bin/postgres", 0, NULL, &found);
    const char *newest = "";
    for (size_t i = 0; i < found.gl_pathc; i++) {
        newest = strverscmp(found.gl_pathv[i], newest) > 0 ? found.gl_pathv[i] : newest;
    }
    cr_assert(newest[0] != '\0', "no PostgreSQL server is installed; set PG_BINDIR to its folder");
    const char *path = scene_format("%.*s/%s", (int)(strrchr(newest, '/') - newest), newest, name);
    globfree(&found);
    return path;
}

/* NULL unless we are root, whom the server refuses. */
static const struct passwd *server_user(void)
{
    const struct passwd *user = geteuid() == 0 ? getpwnam("postgres") : NULL;
    cr_assert(user != NULL || geteuid() != 0, "root needs a user postgres to run servers as");
    return user;
}

/* Not process_start: SIGQUIT, unlike SIGKILL, has a server free its shared memory as it dies. */
static pid_t spawn(const struct pg_server *server, const char *const *argv)
{
    const struct passwd *user = server_user();
    int log_fd = open(server->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        setpgid(0, 0);
        dup2(log_fd, STDOUT_FILENO);
        dup2(log_fd, STDERR_FILENO);
        closefrom(STDERR_FILENO + 1);
        signal(SIGQUIT, SIG_DFL);
        if ((user == NULL ||
             (setgroups(0, NULL) == 0 && setgid(user->pw_gid) == 0 && setuid(user->pw_uid) == 0)) &&
            prctl(PR_SET_PDEATHSIG, SIGQUIT) == 0 && getppid() == parent &&
            chdir(server->folder) == 0) {
            execv(argv[0], (char *const *)argv);
        }
        perror(argv[0]);
        _exit(127);
    }
    cr_assert(pid > 0 && log_fd >= 0, "cannot start %s: %s", argv[0], strerror(errno));
    close(log_fd);
    return pid;
}

/* A process that outlives the test to remove the folder, once our end of its pipe has closed. */
static void start_sweeper(struct pg_server *server)
{
    static const char script[] =
        "read -r _; n=0; while [ -e \"$1/data/postmaster.pid\" ] && [ $((n += 1)) -lt 100 ];"
        " do sleep 0.1; done; rm -rf \"$1\"";
    int ends[2];
    cr_assert(pipe2(ends, O_CLOEXEC) == 0, "pipe: %s", strerror(errno));
    server->sweeper = fork();
    if (server->sweeper == 0) {
        setsid();
        int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
        dup2(ends[0], STDIN_FILENO);
        dup2(nowhere, STDOUT_FILENO);
        dup2(nowhere, STDERR_FILENO);
        closefrom(STDERR_FILENO + 1);
        execl("/bin/sh", "sh", "-c", script, "sh", server->folder, (char *)NULL);
        _exit(127);
    }
    cr_assert(server->sweeper > 0, "fork: %s", strerror(errno));
    close(ends[0]);
    server->sweeper_fd = ends[1];
}

static void make_folder(struct pg_server *server)
{
    const char *temporary = getenv("TMPDIR");
    char *name = mem_format("%s/lockstep-pg-XXXXXX", temporary != NULL ? temporary : "/tmp");
    const struct passwd *user = server_user();
    cr_assert(mkdtemp(name) != NULL &&
                  (user == NULL || chown(name, user->pw_uid, user->pw_gid) == 0),
              "%s: %s", name, strerror(errno));
    server->folder = scene_format("%s", name);
    server->data = scene_format("%s/data", name);
    server->log = scene_format("%s/log", name);
    free(name);
    start_sweeper(server);
}

/* initdb is slow, so its work is kept in the build folder. The Nth server of every test is a copy
 * of the Nth template, so that no two in one test share a system identifier. */
static void make_data(const struct pg_server *server, int number)
{
    struct stat program;
    cr_assert(stat(pg_server_program("postgres"), &program) == 0, "%s: %s",
              pg_server_program("postgres"), strerror(errno));
    char *build = path_parent(process_lockstep_path());
    const char *template =
        scene_format("%s/pg-template-%lld-%lld-%d-%d", build, (long long)program.st_size,
                     (long long)program.st_mtime, (int)geteuid(), number);
    free(build);
    if (access(template, F_OK) == 0) {
        RUN_OK(ARGV("cp", "-a", template, server->data));
        return;
    }
    int status = 0;
    waitpid(spawn(server, ARGV(pg_server_program("initdb"), "--no-sync", "--auth=trust",
                               "--username=postgres", "--encoding=UTF8", "--locale=C",
                               "--wal-segsize=1", server->data)),
            &status, 0);
    cr_assert(status == 0, "initdb failed:\n%s", scene_read(server->log));
    const char *draft = scene_format("%s.%d", template, (int)getpid());
    RUN_OK(ARGV("cp", "-a", server->data, draft));
    if (rename(draft, template) != 0) {
        RUN_OK(ARGV("rm", "-rf", draft)); /* Another test got there first. */
    }
}

static struct pg_server *reserve(void)
{
    struct pg_server *server = mem_zeroed(1, sizeof *server);
    make_folder(server);
    server->port = port_reserve(&server->port_fd);
    server->next = servers;
    servers = server;
    return server;
}

static struct pg_server *start_with(struct pg_server *server, const char *config)
{
    /* No test cuts the power, and a killed process loses nothing that it has written. */
    scene_write(scene_format("%s/postgresql.conf", server->data),
                scene_format("listen_addresses = '127.0.0.1'\nport = %d\n"
                             "unix_socket_directories = ''\nwal_level = logical\nfsync = off\n"
                             "shared_buffers = 32MB\ndynamic_shared_memory_type = mmap\n"
                             "max_wal_senders = 20\nmax_replication_slots = 20\njit = off\n%s\n",
                             server->port, config != NULL ? config : ""));
    pg_server_start(server);
    return server;
}

struct pg_server *pg_server_new(const char *config)
{
    struct pg_server *server = reserve();
    make_data(server, server_count++);
    return start_with(server, config);
}

static const char *url_of(const struct pg_server *server, const char *database)
{
    return scene_format("postgresql://postgres@127.0.0.1:%d/%s", server->port, database);
}

struct pg_server *pg_server_with_ends(const char **source, const char **target)
{
    struct pg_server *server = pg_server_new(NULL);
    *source = pg_server_url(server, "source");
    *target = pg_server_url(server, "target");
    return server;
}

struct pg_server *pg_server_new_standby(struct pg_server *primary, const char *name,
                                        const char *config)
{
    struct pg_server *server = reserve();
    int status = 0;
    waitpid(spawn(server, ARGV(pg_server_program("pg_basebackup"), "--no-sync", "--no-manifest",
                               "--checkpoint=fast", "--create-slot", "--slot", name, "--dbname",
                               url_of(primary, "postgres"), "--pgdata", server->data)),
            &status, 0);
    cr_assert(status == 0, "pg_basebackup failed:\n%s", scene_read(server->log));
    scene_write(scene_format("%s/standby.signal", server->data), "");
    cr_assert(truncate(scene_format("%s/postgresql.auto.conf", server->data), 0) == 0);
    return start_with(server, scene_format("primary_conninfo = '%s?application_name=%s'\n"
                                           "primary_slot_name = '%s'\n%s",
                                           url_of(primary, "postgres"), name, name,
                                           config != NULL ? config : ""));
}

void pg_server_promote(struct pg_server *standby)
{
    ASSERT_TEXT(scene_query(url_of(standby, "postgres"), "SELECT pg_promote()"), "1");
}

const char *pg_server_url(struct pg_server *server, const char *database)
{
    const char *admin = url_of(server, "postgres");
    if (server->pid != 0 && strcmp(database, "postgres") != 0 &&
        scene_query_int(admin, scene_format("SELECT count(*) FROM pg_database WHERE datname = '%s'",
                                            database)) == 0) {
        scene_sql(admin, scene_format("CREATE DATABASE \"%s\"", database));
    }
    return url_of(server, database);
}

int pg_server_port(const struct pg_server *server)
{
    return server->port;
}

pid_t pg_server_pid(const struct pg_server *server)
{
    return server->pid;
}

const char *pg_server_directory(const struct pg_server *server)
{
    return server->data;
}

static bool is_ready(struct pg_server *server)
{
    if (waitpid(server->pid, NULL, WNOHANG) != 0) {
        server->pid = 0;
        cr_assert_fail("the server did not start:\n%s", scene_read(server->log));
    }
    return PQping(url_of(server, "postgres")) == PQPING_OK;
}

void pg_server_start(struct pg_server *server)
{
    cr_assert(server->pid == 0, "the server is already running");
    server->pid = spawn(server, ARGV(pg_server_program("postgres"), "-D", server->data));
    AWAIT(is_ready(server));
}

static void end_with(struct pg_server *server, int signal)
{
    if (server->pid != 0) {
        kill(server->pid, signal);
        kill(server->pid, SIGCONT);
        waitpid(server->pid, NULL, 0);
        server->pid = 0;
    }
}

void pg_server_stop(struct pg_server *server)
{
    end_with(server, SIGINT);
}

struct pg_server *pg_server_upgrade(struct pg_server *old)
{
    const char *old_programs = pg_server_program("");
    const char *other = getenv("TEST_OTHER_PG_BINDIR");
    if (other != NULL) {
        setenv("PG_BINDIR", other, 1);
    }
    struct pg_server *server = pg_server_new(NULL);
    pg_server_stop(server);
    pg_server_stop(old);
    int status = 0;
    if (other != NULL) {
        /* From version 18 on they are the default, and both clusters must agree. */
        waitpid(spawn(server, ARGV(pg_server_program("pg_checksums"), "-d", "-N", server->data)),
                &status, 0);
    }
    waitpid(spawn(server, ARGV(pg_server_program("pg_upgrade"), "-U", "postgres", "-b",
                               old_programs, "-d", old->data, "-D", server->data)),
            &status, 0);
    cr_assert(status == 0, "pg_upgrade failed:\n%s", scene_read(server->log));
    pg_server_start(server);
    return server;
}

/* Each child of a server leads a session of its own, so they are found by their parent. */
static size_t find_children(pid_t parent, pid_t *children, size_t limit)
{
    glob_t found = {0};
    glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &found);
    size_t count = 0;
    for (size_t i = 0; i < found.gl_pathc && count < limit; i++) {
        char line[256] = "";
        FILE *file = fopen(found.gl_pathv[i], "re");
        if (file == NULL) {
            continue;
        }
        const char *name_end = fgets(line, sizeof line, file) != NULL ? strrchr(line, ')') : NULL;
        if (name_end != NULL && strtol(name_end + strlen(") S "), NULL, 10) == parent) {
            children[count++] = (pid_t)strtol(line, NULL, 10);
        }
        fclose(file);
    }
    globfree(&found);
    return count;
}

/* What a killed server leaves: its lock file, whose seventh line names its shared memory. */
static void clear_remains(const struct pg_server *server)
{
    const char *path = scene_format("%s/postmaster.pid", server->data);
    const char *line = scene_read(path);
    for (int i = 1; i < 7 && strchr(line, '\n') != NULL; i++) {
        line = strchr(line, '\n') + 1;
    }
    char *id = NULL;
    if (strtoul(line, &id, 10) != 0) {
        shmctl((int)strtol(id, NULL, 10), IPC_RMID, NULL);
    }
    unlink(path);
}

void pg_server_crash(struct pg_server *server)
{
    cr_assert(server->pid != 0, "the server is not running");
    /* Stopped, it starts no more children. They pass to us when it dies, to be waited for. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    kill(server->pid, SIGSTOP);
    waitpid(server->pid, NULL, WUNTRACED);
    pid_t children[1024];
    size_t count = find_children(server->pid, children, COUNT_OF(children));
    for (size_t i = 0; i < count; i++) {
        kill(children[i], SIGKILL);
    }
    end_with(server, SIGKILL);
    for (size_t i = 0; i < count; i++) {
        waitpid(children[i], NULL, 0);
    }
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    clear_remains(server);
}

void pg_server_end_all(void)
{
    while (servers != NULL) {
        struct pg_server *server = servers;
        servers = server->next;
        end_with(server, SIGQUIT);
        close(server->port_fd);
        close(server->sweeper_fd);
        waitpid(server->sweeper, NULL, 0);
        free(server);
    }
}
