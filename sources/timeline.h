/* Two standbys that are promoted at the same LSN have the same timeline, by its number and by its
 * history. So a group leaves a random mark on each timeline that it takes up. */
#ifndef SOURCES_TIMELINE_H
#define SOURCES_TIMELINE_H

#include "sources/source.h"

/* As source_identify, for an identity that is about to be stored: it first marks a timeline that a
 * promotion has begun, unless that has its mark. Needs the group's ROLE_SETUP. */
bool source_adopt_timeline(struct source *source, char **identity, struct error *err);

#endif
