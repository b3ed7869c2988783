/* LSNs in text for people. JSON, SQL, metrics and the environment use PRI_LSN instead.
 *
 * The notation is that of the group which the calling thread read last: reading a group's state
 * sets it. A thread that has read none, such as an agent, follows the rest of its process. Code
 * that reads several groups before it prints must call lsn_format_use for each. */
#ifndef BASE_LSN_TEXT_H
#define BASE_LSN_TEXT_H

#include "base/lsn.h"

enum lsn_format {
    LSN_DECIMAL, /* A counter, whose differences have no unit. */
    LSN_WAL,     /* A byte position in a log, written 16/B374D848. */
};

void lsn_format_use(enum lsn_format format);
enum lsn_format lsn_format_in_use(void);

struct lsn_text {
    char text[96];
};

/* "16/B374D848" or "97500059720". lsn_parse reads both. */
struct lsn_text lsn_text(lsn_t lsn);

/* How far `lsn` has come towards `goal`, to follow the word "through". In a log it is
 * "0/219E4E8, 57 kB behind the source", with `goal_name`, or the goal's LSN if that is NULL, and
 * with "57 kB and 1.5 s" if `seconds` is positive. For a counter it is "LSN 5 of 9". */
struct lsn_text lsn_text_behind(lsn_t lsn, lsn_t goal, const char *goal_name, double seconds);

/* "57 kB", in the units of pg_size_pretty. */
struct lsn_text lsn_text_bytes(int64_t bytes);

#endif
