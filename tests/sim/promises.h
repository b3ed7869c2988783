/* Judges what the product does against the source's history. It trusts neither progress nor
 * mcgsync, and fails the run at the first broken promise. */
#ifndef TESTS_SIM_PROMISES_H
#define TESTS_SIM_PROMISES_H

#include "coordinator/store/monitor.h"
#include "ops/failover/failover.h"
#include "tests/sim/target.h"

void promises_reset(void);

/* The LSNs may go back under an applier that has lost its lease and does not know yet. */
void promises_note_mend(void);

/* A restriction binds from when modify has returned until another is stored in its place. */
void promises_note_change(void);
void promises_note_modified(void);

/* Something has happened after which no consistent point need exist. */
void promises_excuse_failover(void);

/* The source's changes at or below an LSN. */
changes_t promises_rows_at(lsn_t lsn);

void promises_check_publish(int queue, lsn_t lsn);
void promises_check_dispatch(int queue, lsn_t lsn);

/* Returns the rows after the commit. */
changes_t promises_check_commit(changes_t rows, const int *changes, size_t count);

void promises_check_snapshot(changes_t rows, lsn_t lsn);
void promises_check_failover(const struct failover_report *report);
void promises_check_latency(const struct monitor_sample *sample);

/* A round has written `changes` to a target with `rows`, while earlier rounds may be open. */
void promises_check_head(changes_t rows, const int *changes, size_t count);

/* A failover may refuse a group that has stopped at a barrier. */
void promises_note_stop(lsn_t lsn);

#endif
