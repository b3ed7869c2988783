/* Checks on the dashboard, once browser.h has opened it. */
#ifndef TESTS_SUPPORT_PAGE_H
#define TESTS_SUPPORT_PAGE_H

#include "tests/support/browser.h"

/* At widths from a phone's to a desktop's, light and dark: nothing spills, all text has a contrast
 * of 4.5 to 1, and nothing needs a mouse. */
void page_assert_readable(const char *name);

/* Presses Tab until an element that matches `selector` has the focus, and then Enter. */
void page_choose_by_keyboard(const char *selector);

/* Goes to the address #`fragment`. */
void page_go(const char *fragment);

#endif
