/* Reads a dir: target as its consumer would: in the order of the names, deleting what it has read.
 */
#ifndef TESTS_SUPPORT_CONSUMER_H
#define TESTS_SUPPORT_CONSUMER_H

/* Takes the files that are in `folder` now, and returns their text. Fails the test if one is not
 * whole transactions, or does not sort after all that this test has taken. */
const char *consumer_take(const char *folder);

/* The same, without the lines' times. */
const char *consumer_take_untimed(const char *folder);

/* All that this test has taken. */
const char *consumer_history(void);

/* Applies that history to `url` with put, through a group of its own. The tables must be there. */
void consumer_put_back(const char *url);

/* How many batches and copies wait in the folder's hidden one. */
int consumer_count_hidden(const char *folder);

#endif
