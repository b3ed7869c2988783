/* How to start again once the stream has lost something. The steps depend on what feeds the group.
 */
#ifndef INPUT_DEBEZIUM_NEW_SNAPSHOT_H
#define INPUT_DEBEZIUM_NEW_SNAPSHOT_H

/* For `put`, which cannot replace a group's rows. It must end the hint that it is in. */
#define DEBEZIUM_NEW_SNAPSHOT_HINT                                                                 \
    "have the connector take a new snapshot under a new topic.prefix, and load it into a new "     \
    "group"

/* A source puts this in its place. It takes the group's name twice. */
#define DEBEZIUM_NEW_SNAPSHOT_FORMAT                                                               \
    "take a new snapshot: start a connector with a new name, slot and topic.prefix, name that "    \
    "prefix with: lockstep modify %s source=URL, and run: lockstep load %s --truncate"

#endif
