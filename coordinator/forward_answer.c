#include "coordinator/forward_answer.h"

#include "base/mem.h"

static void add_number(struct buf *answer, int64_t number)
{
    char bytes[VARINT_MAX_SIZE];
    buf_add(answer, bytes, (size_t)(wire_put_signed(bytes, number) - bytes));
}

void forward_answer_start(struct buf *answer)
{
    buf_add_char(answer, ERROR_NONE);
}

void forward_answer_add_info(struct buf *answer, const struct queue_info *info)
{
    const int64_t numbers[] = {
        info->first_sequence, info->next_sequence,   info->complete_lsn, info->complete_time_us,
        info->deleted_lsn,    info->deleted_time_us, info->bytes,        info->closed,
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        add_number(answer, numbers[i]);
    }
}

void forward_answer_add_frame(struct buf *answer, const char *bytes, size_t size)
{
    add_number(answer, (int64_t)size);
    buf_add(answer, bytes, size);
}

void forward_answer_set_fault(struct buf *answer, const struct error *fault)
{
    answer->size = 0;
    buf_add_char(answer, (char)fault->kind);
    buf_add_text(answer, fault->message);
}

static bool check_whole(const struct wire *in, struct error *err)
{
    return !in->failed || error_set(err, ERROR_UNAVAILABLE, "a forwarded answer is cut short");
}

bool forward_answer_open(struct wire *in, struct error *err)
{
    uint8_t kind = wire_byte(in);
    if (kind == ERROR_NONE) {
        return check_whole(in, err);
    }
    if (in->left == 0 || in->at[0] == '\0') {
        return error_set(err, ERROR_UNAVAILABLE, "a forwarded fault has no cause");
    }
    return error_set(err, kind == ERROR_INCONSISTENT ? ERROR_INCONSISTENT : ERROR_UNAVAILABLE,
                     "%.*s", (int)in->left, in->at);
}

bool forward_answer_take_info(struct wire *in, struct queue_info *info, struct error *err)
{
    *info = (struct queue_info){.first_sequence = wire_signed(in)};
    info->next_sequence = wire_signed(in);
    info->complete_lsn = wire_signed(in);
    info->complete_time_us = wire_signed(in);
    info->deleted_lsn = wire_signed(in);
    info->deleted_time_us = wire_signed(in);
    info->bytes = wire_signed(in);
    info->closed = wire_signed(in) != 0;
    return check_whole(in, err);
}

const char *forward_answer_take_frame(struct wire *in, size_t *size)
{
    uint64_t length = (uint64_t)wire_signed(in);
    const char *bytes = wire_take(in, length);
    *size = in->failed ? 0 : (size_t)length;
    return bytes;
}
