/* Whether the source is still the one that the group was set up at, or a promoted standby of it. */
#include "capture/source_setup_step.h"

#include "base/log.h"
#include "base/lsn_text.h"
#include "base/text.h"
#include "coordinator/rules/fork.h"

#include <stdlib.h>

/* *fork_lsn is LSN_NONE unless the source has been promoted. The caller frees *identity. */
static bool identify(struct source *source, const struct group_state *group, char **identity,
                     lsn_t *fork_lsn, struct error *err)
{
    *fork_lsn = LSN_NONE;
    if (group->source_identity == NULL) {
        return true;
    }
    if (!source_identify(source, identity, err)) {
        return false;
    }
    if (text_equal(*identity, group->source_identity)) {
        return true;
    }
    if (!source_find_fork(source, group->source_identity, fork_lsn, err)) {
        return false;
    }
    if (*fork_lsn != LSN_NONE) {
        return true;
    }
    error_record(err, ERROR_INCONSISTENT,
                 "the source is a different database, or another history of it: it is %s, "
                 "and the group was set up at %s",
                 *identity, group->source_identity);
    if (source_traits_of(source).only_streams) {
        return error_hint(err,
                          "point the group back with: lockstep modify %s source=URL; or replace "
                          "the target's rows with this one's snapshot: lockstep load %s --truncate",
                          group->name, group->name);
    }
    return error_hint(err,
                      "point the group back with: lockstep modify %s source=URL; or make the "
                      "target equal to this one with: lockstep verify %s --repair",
                      group->name, group->name);
}

bool source_setup_check_identity(struct source *source, const struct group_state *group,
                                 struct error *err)
{
    char *identity = NULL;
    lsn_t fork_lsn = LSN_NONE;
    bool ok = identify(source, group, &identity, &fork_lsn, err) &&
              (fork_lsn == LSN_NONE || fork_check(group, &(struct fork_facts){0}, fork_lsn, err));
    free(identity);
    return ok || error_wrap(err, "group %s", group->name);
}

/* A slot that was made now would start after the promotion, and hide what lies between. */
static bool check_slots_kept(const struct source_setup_step *step, struct error *err)
{
    if (source_setup_step_check_slots(step, err)) {
        return true;
    }
    if (err->kind == ERROR_INCONSISTENT) {
        error_record(err, ERROR_INCONSISTENT,
                     "the source was promoted or restored without the group's slot, so the changes "
                     "that were not yet captured are lost");
        error_record_hint(err, "compare and repair the target with: lockstep verify %s --repair",
                          step->group);
    }
    return false;
}

bool source_setup_step_follow(struct source_setup_step *step, const char *capture,
                              struct error *err)
{
    char *identity = NULL;
    lsn_t fork_lsn = LSN_NONE;
    bool ok = identify(step->source, step->group_state, &identity, &fork_lsn, err);
    if (ok && fork_lsn != LSN_NONE) {
        free(identity);
        identity = NULL;
        ok = check_slots_kept(step, err) && source_adopt_timeline(step->source, &identity, err);
        const struct note note = {NOTE_PROMOTION, .name = capture, .identity = identity,
                                  .lsn = fork_lsn};
        ok = ok && source_setup_step_note(step, note, err) && source_setup_step_refresh(step, err);
        if (ok) {
            log_info("group %s follows its promoted source: %s, which forked at LSN %s",
                     step->group, identity, lsn_text(fork_lsn).text);
        }
    }
    free(identity);
    return ok;
}

bool source_setup_follow(struct site_client site, struct source *source, const char *group,
                         const char *capture, struct error *err)
{
    struct source_setup_step step;
    bool ok = source_setup_step_begin(&step, site, source, group, err) &&
              source_setup_step_follow(&step, capture, err);
    return source_setup_step_end(&step, ok, err);
}
