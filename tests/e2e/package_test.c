/* The Debian package, unpacked in the scene, and the man page and completion that go into it. */
#include "tests/support/process.h"
#include "tests/support/scene.h"

TestSuite(package, .init = scene_enter, .fini = scene_leave);

/* The script's $0 is the program, and $1 is `argument`. */
static struct outcome shell(const char *script, const char *argument)
{
    struct process *bash =
        process_start(ARGV("bash", "-ec", script, process_lockstep_path(), argument));
    return process_expect(process_wait(bash), 0, __FILE__, __LINE__);
}

static const char *complete(const char *line)
{
    return shell("set +e; source <(\"$0\" completion bash); PATH=${0%/*}:$PATH\n"
                 "COMP_LINE=\"lockstep $1\"; COMP_POINT=${#COMP_LINE}; _lockstep\n"
                 "printf %s \"${COMPREPLY[*]}\"",
                 line)
        .out;
}

Test(package, bash_completes_commands_options_names_and_changes)
{
    LOCKSTEP_OK("group", "create", "bank", "--target", "target.db");
    LOCKSTEP_OK("queue", "add", "branches", "--group", "bank", "--tables", "branches");
    ASSERT_TEXT(complete("fail"), "failover");
    ASSERT_TEXT(complete("group "), "create drop list");
    ASSERT_TEXT(complete("failover bank --dr"), "--dry-run");
    ASSERT_TEXT(complete("run "), "bank");
    ASSERT_TEXT(complete("apply "), "branches");
    ASSERT_TEXT(complete("status b"), "bank branches");
    ASSERT_TEXT(complete("queue add new --group "), "bank");
    ASSERT_TEXT(complete("modify bank mcg"), "mcgsyncoff mcgsyncon");
    ASSERT_TEXT(complete("modify bank pause confl"), "conflict=");
    ASSERT_TEXT(complete("modify bank tables"), "tables+= tables-=");
    ASSERT_TEXT(complete("--control absent.db run "), "");
    ASSERT_TEXT(complete("run $(>expanded)"), "");
    shell("test ! -e expanded", "");
    LOCKSTEP_EXITS(2, "completion", "csh");
}

Test(package, the_man_page_names_every_command_and_option)
{
    const char *script =
        "\"$0\" manual | groff -man -ww -Tascii -P-cbou >page\n"
        "\"$0\" --help | sed -nE '/^Commands/,/^$/s/^  ([a-z]+( [a-z]+)?)  .*/\\1/p' >names\n"
        "grep -qx failover names\n"
        "while read -r name; do\n"
        "    grep -q \"^   lockstep $name\" page\n"
        "    for option in $(\"$0\" help $name | grep -oE '^  --[a-z-]+'); do\n"
        "        grep -qe \"$option\" page\n"
        "    done\n"
        "done <names";
    ASSERT_TEXT(shell(script, "").err, "");
}

/* The build's folder is that of the program. */
static void unpack(void)
{
    shell("cpack --config \"${0%/*}/CPackConfig.cmake\" -B \"$PWD\"; dpkg-deb -x ./*.deb root", "");
}

Test(package, unpacked_it_runs_the_walk_through_and_has_valid_units)
{
    unpack();
    const char *fields = shell("dpkg-deb -f ./*.deb", "").out;
    ASSERT_CONTAINS(fields, "libpq5");
    ASSERT_CONTAINS(fields, "Recommends: postgresql-client");
    shell("cd root/usr/share; ls man/man1/lockstep.1* bash-completion/completions/lockstep "
          "doc/lockstep/CHANGELOG.md doc/lockstep/docs/guides/install.md "
          "lockstep/prometheus/alerts.yml",
          "");
    /* systemd looks for the program in the system's folders only. */
    const char *verify = "sed -i \"s|^ExecStart=|&$PWD/root/usr/bin/|\" \"$1\"/*\n"
                         "systemd-analyze verify --man=no \"$1\"/*";
    ASSERT_TEXT(shell(verify, "root/usr/lib/systemd/system").err, "");

    /* A Criterion program that inherits BXFI_MAP takes itself for a worker. */
    const char *walk = "env -u BXFI_MAP TEST_BINARY=\"$1\" \"${0%/*}/tests/e2e_docs\" "
                       "--filter 'docs/the_walk_through*' --verbose";
    ASSERT_CONTAINS(shell(walk, scene_path("root/usr/bin/lockstep")).err, "Passing: 1 ");
}
