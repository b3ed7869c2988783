/* Turns the JSON of one field into the source's value. */
#ifndef INPUT_DEBEZIUM_FIELD_VALUE_H
#define INPUT_DEBEZIUM_FIELD_VALUE_H

#include "base/buf.h"
#include "input/debezium/field_type.h"

/* Start from {0}. */
struct field_decoder {
    struct arena arena; /* Holds the values. Its owner resets it. */
    struct buf text;
    struct buf string;
    struct buf bytes;
};

void field_decoder_free(struct field_decoder *decoder);

/* `json` has good syntax. The value may borrow from it. An error never shows the value. */
bool field_decode(struct field_decoder *decoder, const struct field_type *type, struct slice json,
                  struct value *value, struct error *err);

/* For field_array.c: the same for what is neither null, nor an array, nor a map. */
bool field_decode_scalar(struct field_decoder *decoder, const struct field_type *type,
                         struct slice json, struct value *value);

/* field_json.c. Each is false, or "", if the JSON is of another kind. What they give is valid until
 * the next of them is called. */
bool field_is_number(struct slice json);
bool field_unescape(struct field_decoder *decoder, struct slice json); /* Into `string`. */
const char *field_word(struct field_decoder *decoder, struct slice json);
bool field_unpack(struct field_decoder *decoder, struct slice json, struct slice *bytes);
bool field_float(struct field_decoder *decoder, struct slice json, double *real);

/* field_text.c: adds a date, a time, bits or a shape to the decoder's `text`. */
bool field_write_text(struct field_decoder *decoder, const struct field_type *type,
                      struct slice json);

/* field_array.c: each adds PostgreSQL's text, and is false if the JSON is no such value. */
bool field_write_array(struct field_decoder *decoder, const struct field_type *type,
                       struct slice json, struct buf *out);
bool field_write_hstore(struct field_decoder *decoder, struct slice json, struct buf *out);

/* field_unchanged.c: whether it stands for a large value of PostgreSQL's that was not sent. */
bool field_is_unchanged(struct field_decoder *decoder, const struct field_type *type,
                        struct slice json);

#endif
