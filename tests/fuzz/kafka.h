/* The records that carry frames in a Kafka topic, as a part of the frame target. */
#ifndef TESTS_FUZZ_KAFKA_H
#define TESTS_FUZZ_KAFKA_H

#include "message/wire.h"

/* Reads a run of records, and adds them up from the first that has a state. */
void kafka_read_records(struct wire input);

void kafka_make_seeds(void);

#endif
