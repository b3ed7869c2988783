#include "targets/webhook/failure.h"

#include "base/clock.h"

#include <inttypes.h>

bool failure_unanswered(CURLcode code, bool was_sent, struct error *err)
{
    error_record(err, http_failure_is_transient(code) ? ERROR_UNAVAILABLE : ERROR_FAILED, "%s",
                 code == CURLE_ABORTED_BY_CALLBACK ? "the request was given up"
                                                   : curl_easy_strerror(code));
    if (http_failure_is_distrust(code)) {
        return error_hint(err, "use a host name that the certificate has, and name its authority "
                               "at the end of the URL with #ca_file=PATH");
    }
    if (code == CURLE_OPERATION_TIMEDOUT && was_sent) {
        return error_hint(err, "if the receiver is only slow, lower batch_transactions, or raise "
                               "timeout_ms in the URL");
    }
    return error_hint(err, "check that the receiver runs, and whether it speaks http or https");
}

static const char *hint_for(long status, bool has_several)
{
    if (status / 100 == 3) {
        return "redirects are not followed: make the final URL the target";
    }
    if (status == 401 || status == 403) {
        return "check the URL, and that its secret_file and token_file hold the receiver's";
    }
    if (http_status_is_transient(status) || !has_several) {
        return "";
    }
    return "mend the receiver; or to send it one transaction at a time, set batch_transactions=1";
}

bool failure_answered(const struct exchange_result *result, const char *text, bool has_several,
                      struct error *err)
{
    bool passes = http_status_is_transient(result->status);
    error_record(err, passes ? ERROR_UNAVAILABLE : ERROR_FAILED, "it answered HTTP %ld",
                 result->status);
    if (passes && result->retry_seconds > 0) {
        error_record(err, err->kind, "%s and asks for a pause of %" PRId64 " s", err->message,
                     result->retry_seconds);
    }
    if (text[0] != '\0') {
        error_record(err, err->kind, "%s: %s", err->message, text);
    }
    return error_hint(err, "%s", hint_for(result->status, has_several));
}

struct delivery_failure failure_of(const struct exchange_result *result, const struct error *err)
{
    /* Any other 5xx may come from a gateway that has passed the request on. */
    bool is_declined = result->status != 0 && (result->status < 500 || result->status == 503);
    return (struct delivery_failure){
        .is_final = !error_is_transient(err),
        .is_certain = is_declined || !result->was_sent,
        .pause_us = result->retry_seconds * US_PER_SECOND,
    };
}
