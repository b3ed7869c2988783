/* What must hold whatever the input, checked in every build. A broken invariant is a bug: the
 * process logs it and aborts, which every store survives as it does a kill. Bad input and damage
 * are errors, never invariants. */
#ifndef BASE_INVARIANT_H
#define BASE_INVARIANT_H

#define INVARIANT(condition)                                                                       \
    ((condition) ? (void)0 : invariant_failed(#condition, __func__, __LINE__))

_Noreturn void invariant_failed(const char *condition, const char *function, int line);

#endif
