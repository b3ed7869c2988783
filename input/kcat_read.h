/* Reads Kafka records from the lines that `kcat -J` prints, pushed to it in pieces of any size. */
#ifndef INPUT_KCAT_READ_H
#define INPUT_KCAT_READ_H

#include "input/debezium_read.h"

struct kcat_reader;

/* `assembler` must outlive the reader. */
struct kcat_reader *kcat_reader_new(struct debezium_assembler *assembler);
void kcat_reader_free(struct kcat_reader *reader);

/* Errors begin "line N: ". After one, the reader can only be freed. */
bool kcat_reader_feed(struct kcat_reader *reader, const void *data, size_t size, struct error *err);

/* Reads a last line that has no newline, and finishes the assembler. */
bool kcat_reader_finish(struct kcat_reader *reader, struct error *err);

#endif
