/* Gives an agent the changes of a batch, a bounded run at a time, whether they are in memory or
 * must be streamed from the queue. It leaves out those that a table's first copy already holds. */
#ifndef APPLIER_AGENT_CHANGES_H
#define APPLIER_AGENT_CHANGES_H

#include "applier/common/job.h"

struct change_reader;

/* `changes` are valid for the call. */
typedef bool change_visitor(void *context, const struct change *changes, size_t count,
                            struct error *err);

struct change_reader *change_reader_new(struct agent_context *context);
void change_reader_free(struct change_reader *reader);

/* Visits the changes of `count` items in order, many transactions to a call where it can. It leaves
 * out those in the head of their round. */
bool change_reader_visit(struct change_reader *reader, const struct batch_item *items, size_t count,
                         change_visitor *visit, void *context, struct error *err);

/* The same, for those in the head. */
bool change_reader_visit_head(struct change_reader *reader, const struct batch *batch,
                              change_visitor *visit, void *context, struct error *err);

#endif
