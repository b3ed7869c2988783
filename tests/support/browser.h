/* One page in headless Chromium, driven over the DevTools protocol through pipes. */
#ifndef TESTS_SUPPORT_BROWSER_H
#define TESTS_SUPPORT_BROWSER_H

#include <stdbool.h>

/* Starts the browser, which ends with the test, and goes to a URL on 127.0.0.1. */
void browser_open(const char *url);

/* Runs a DevTools method on the page. `params` is JSON. */
void browser_command(const char *method, const char *params);

/* The value of a JavaScript expression, as a string. */
const char *browser_eval(const char *expression);

/* The text of every element that a CSS selector matches, joined by "|". */
const char *browser_text(const char *selector);
bool browser_shows(const char *selector, const char *part);

/* So far, a line each: the URLs that the page asked for; its uncaught errors and breaches of its
 * content security policy. */
const char *browser_requests(void);
const char *browser_errors(void);

#endif
