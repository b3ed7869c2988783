/* A channel's request body, packed or not, and every message that either end reads from the line of
 * JSON at its head. What is accepted must read back the same from what is written for it. */
#include "channel/body.h"
#include "channel/codec.h"
#include "channel/protocol.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/sample.h"

#include <stdlib.h>

#define UNPACK_LIMIT ((size_t)64 * 1024)

/* Each reads a message and writes it again; NULL if it is refused. */
typedef json_t *rewrite_fn(const json_t *json, struct arena *arena, struct error *err);

static json_t *rewrite_ticket(const json_t *json, struct arena *arena, struct error *err)
{
    (void)arena;
    struct ticket ticket;
    return codec_to_ticket(json, &ticket, err) ? codec_from_ticket(&ticket) : NULL;
}

static json_t *rewrite_note(const json_t *json, struct arena *arena, struct error *err)
{
    struct note note;
    return codec_to_note(json, arena, &note, err) ? codec_from_note(&note) : NULL;
}

static json_t *rewrite_view(const json_t *json, struct arena *arena, struct error *err)
{
    (void)arena;
    struct group_state *view = codec_to_group_state(json, "source.db", err);
    if (view == NULL) {
        return NULL;
    }
    REQUIRE(codec_routing(view) != 0);
    json_t *written = codec_from_group_state(view);
    group_state_free(view);
    return written;
}

static json_t *rewrite_sourcing(const json_t *json, struct arena *arena, struct error *err)
{
    (void)arena;
    struct source_state state = {0};
    json_t *written =
        codec_to_source_state(json, &state, err) ? codec_from_source_state(&state) : NULL;
    source_state_free(&state);
    return written;
}

static json_t *rewrite_info(const json_t *json, struct arena *arena, struct error *err)
{
    (void)arena;
    struct queue_info info;
    return protocol_to_info(json, &info, err) ? protocol_from_info(&info) : NULL;
}

static const struct {
    const char *key;
    rewrite_fn *rewrite;
} messages[] = {
    {"ticket", rewrite_ticket},     {"note", rewrite_note}, {"view", rewrite_view},
    {"sourcing", rewrite_sourcing}, {"info", rewrite_info},
};

static void read_messages(const json_t *head)
{
    struct arena arena = {0};
    struct error err = {0};
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        json_t *once = messages[i].rewrite(json_object_get(head, messages[i].key), &arena, &err);
        if (fuzz_accepted(once != NULL, &err)) {
            json_t *twice = messages[i].rewrite(once, &arena, &err);
            REQUIRE_OK(json_equal(once, twice), &err);
            json_decref(twice);
            json_decref(once);
        }
    }
    arena_free(&arena);
}

static void require_repacks(const struct body *body)
{
    struct error err = {0};
    struct buf packed = {0};
    struct buf plain = {0};
    struct body again;
    body_pack(body->head, body->frames, body->frame_count, &packed);
    REQUIRE(body_unpack(packed.data, packed.size, BODY_MAX_SIZE, &plain) == BODY_UNPACKED);
    REQUIRE_OK(body_parse(plain.data, plain.size, &again, &err), &err);
    REQUIRE(json_equal(again.head, body->head) && again.frame_count == body->frame_count);
    for (size_t i = 0; i < body->frame_count; i++) {
        const struct frame *frame = body->frames[i];
        REQUIRE(again.frames[i]->size == frame->size);
        REQUIRE(memcmp(again.frames[i]->bytes, frame->bytes, frame->size) == 0);
    }
    body_free(&again);
    buf_free(&plain);
    buf_free(&packed);
}

static void read_body(struct wire bytes)
{
    struct error err = {0};
    struct body body;
    char *copy = fuzz_copy(bytes);
    if (body_parse(copy, bytes.left, &body, &err)) {
        read_messages(body.head);
        require_repacks(&body);
    } else {
        REQUIRE(err.kind == ERROR_INPUT);
    }
    body_free(&body);
    free(copy);
}

/* Makes a body of a line and the bare frames after it. */
static void seal(struct wire input, struct buf *out)
{
    struct wire head = fuzz_piece(&input, "\n");
    buf_add(out, head.at, head.left);
    buf_add_char(out, '\n');
    struct buf stored = {0};
    while (fuzz_next_frame(&input, &stored)) {
        char length[VARINT_MAX_SIZE];
        buf_add(out, length, (size_t)(wire_put_varint(length, stored.size) - length));
        buf_add(out, stored.data, stored.size);
    }
    buf_free(&stored);
}

void fuzz_one(struct wire input)
{
    struct buf plain = {0};
    if (input.left > 0 && input.at[0] == '{') {
        seal(input, &plain);
        read_body((struct wire){.at = plain.data, .left = plain.size});
        read_body(input);
    } else if (body_unpack(input.at, input.left, UNPACK_LIMIT, &plain) == BODY_UNPACKED) {
        REQUIRE(plain.size <= UNPACK_LIMIT);
        read_body((struct wire){.at = plain.data, .left = plain.size});
    }
    buf_free(&plain);
}

static const char *const heads[] = {
    "{'ticket':{'owner':'o','label':'host 1','serial':1,'role':'setup','name':'q','routing':3,"
    "'generation':2}}",
    "{'note':{'kind':'set_up','group':'g','name':'q','tables':[{'name':'t','fingerprint':'f'}],"
    "'identity':'7','earlier':'a','current':'b','text':'c','lsn':5,'held_bytes':6,'made':true,"
    "'cause':{'kind':'fenced','message':'m','hint':'h'}}}",
    "{'note':{'kind':'facts','group':'g','facts':{'kinds':['index'],"
    "'items':[['index','t','i','v'],['view','','w',null]]}}}",
    "{'view':{'name':'g','source_token':'0a','generation':1,'open':true,'has_source':true,"
    "'settings':{'heartbeat_ms':'10'},'queues':[{'name':'q','start_lsn':1,'settings':"
    "{'queue_limit_mb':'5'}}],'routes':[{'pattern':'t*','queue':0},{'pattern':'x','queue':-1}]}}",
    "{'sourcing':{'slots':[{'name':'s','made':true,'floor_lsn':1,'warning':'w','held_bytes':2}],"
    "'tables':[{'name':'t','loaded':true,'fingerprint':'f'}]}}",
    "{'info':{'first_sequence':1,'next_sequence':2,'complete_lsn':3,'bytes':4,'closed':false}}",
};

void fuzz_make_seeds(void)
{
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        fuzz_seed_json(heads[i]);
    }
    for (size_t body_limit = 48; body_limit < 400; body_limit *= 8) {
        struct buf bare = {0};
        struct buf plain = {0};
        struct buf packed = {0};
        struct error err = {0};
        struct body body;
        buf_add_text(&bare, "{}\n");
        sample_add_frames(&bare, body_limit);
        fuzz_seed(bare.data, bare.size);
        seal((struct wire){.at = bare.data, .left = bare.size}, &plain);
        fuzz_seed(plain.data, plain.size);
        REQUIRE_OK(body_parse(plain.data, plain.size, &body, &err), &err);
        body_pack(body.head, body.frames, body.frame_count, &packed);
        fuzz_seed(packed.data, packed.size);
        body_free(&body);
        buf_free(&packed);
        buf_free(&plain);
        buf_free(&bare);
    }
}
