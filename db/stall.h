/* How long this process waits for a server that shows no sign of working. */
#ifndef DB_STALL_H
#define DB_STALL_H

/* From a command's --timeout, but never so short that a busy server cannot be asked what it is
 * doing. Call it before there are threads. */
void stall_set_limit(int timeout_ms);

int stall_limit_ms(void);

#endif
