#include "channel/protocol.h"

#include "base/mem.h"
#include "base/text.h"

static const char *const kinds[] = {
    [ERROR_FAILED] = "failed",   [ERROR_UNAVAILABLE] = "unavailable",
    [ERROR_INPUT] = "input",     [ERROR_INCONSISTENT] = "inconsistent",
    [ERROR_HELD] = "held",       [ERROR_FENCED] = "fenced",
    [ERROR_TIMEOUT] = "timeout",
};

json_t *protocol_text(const char *text)
{
    json_t *value = text != NULL ? json_string(text) : json_null();
    if (value == NULL) {
        struct buf escaped = {0};
        text_add_printable(&escaped, text);
        value = json_string(buf_text(&escaped));
        buf_free(&escaped);
    }
    return value;
}

const char *protocol_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t protocol_int_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool protocol_flag_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

json_t *protocol_from_error(const struct error *err)
{
    return json_pack("{ss so so}", "kind",
                     kinds[err->kind != ERROR_NONE ? err->kind : ERROR_FAILED], "message",
                     protocol_text(err->message), "hint", protocol_text(err->hint));
}

bool protocol_to_error(const json_t *object, struct error *err)
{
    const char *message = protocol_text_at(object, "message");
    const char *hint = protocol_text_at(object, "hint");
    if (message == NULL) {
        return false;
    }
    enum error_kind kind = ERROR_FAILED;
    for (size_t i = ERROR_FAILED; i < COUNT_OF(kinds); i++) {
        kind = text_equal(kinds[i], protocol_text_at(object, "kind")) ? (enum error_kind)i : kind;
    }
    error_record(err, kind, "%s", message);
    error_record_hint(err, "%s", hint != NULL ? hint : "");
    return true;
}

json_t *protocol_from_info(const struct queue_info *info)
{
    return json_pack(
        "{sI sI sI sI sI sI sI sb}", "first_sequence", (json_int_t)info->first_sequence,
        "next_sequence", (json_int_t)info->next_sequence, "complete_lsn",
        (json_int_t)info->complete_lsn, "complete_time_us", (json_int_t)info->complete_time_us,
        "deleted_lsn", (json_int_t)info->deleted_lsn, "deleted_time_us",
        (json_int_t)info->deleted_time_us, "bytes", (json_int_t)info->bytes, "closed",
        info->closed);
}

bool protocol_to_info(const json_t *object, struct queue_info *info, struct error *err)
{
    *info = (struct queue_info){
        .first_sequence = protocol_int_at(object, "first_sequence"),
        .next_sequence = protocol_int_at(object, "next_sequence"),
        .complete_lsn = protocol_int_at(object, "complete_lsn"),
        .complete_time_us = protocol_int_at(object, "complete_time_us"),
        .deleted_lsn = protocol_int_at(object, "deleted_lsn"),
        .deleted_time_us = protocol_int_at(object, "deleted_time_us"),
        .bytes = protocol_int_at(object, "bytes"),
        .closed = protocol_flag_at(object, "closed"),
    };
    return info->next_sequence > 0 || protocol_malformed("a queue's position", err);
}

bool protocol_malformed(const char *what, struct error *err)
{
    error_record(err, ERROR_INPUT, "a message on the channel lacks %s", what);
    return error_hint(err, "run the same version of lockstep at both sites");
}
