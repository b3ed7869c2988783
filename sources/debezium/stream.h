/* Follows a connector's topics, as source_stream does. */
#ifndef SOURCES_DEBEZIUM_STREAM_H
#define SOURCES_DEBEZIUM_STREAM_H

#include "sources/debezium/cluster.h"

bool debezium_stream(struct debezium_cluster *cluster, const struct source_consumer *consumer,
                     struct error *err);

#endif
