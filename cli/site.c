#include "cli/site.h"

#include "base/mem.h"

#ifdef LOCKSTEP_WITH_CHANNELS

#include "base/secret.h"
#include "channel/remote.h"

#include <stdlib.h>

static bool open_remote(const struct invocation *call, struct site_client *site, struct error *err)
{
    char *token = NULL;
    char *url = url_follow(invocation_option(call, "to"), NULL, err);
    bool ok = url != NULL &&
              secret_read_token("--token-file", invocation_option(call, "token-file"), &token, err);
    const struct client_options options = {url, token, invocation_option(call, "ca-file")};
    ok = ok && remote_open(&options, invocation_option(call, "source"), site, err);
    free(token);
    free(url);
    return ok;
}

#else

static bool open_remote(const struct invocation *call, struct site_client *site, struct error *err)
{
    (void)call;
    (void)site;
    error_record(err, ERROR_INPUT, "channels were left out of this build");
    return error_hint(err,
                      "install libzstd and libcurl, and build with -DLOCKSTEP_WITH_CHANNELS=ON");
}

#endif

static bool open_local(struct invocation *call, struct site_client *site, struct error *err)
{
    static const char *const remote_only[] = {"token-file", "ca-file", "source"};
    for (size_t i = 0; i < COUNT_OF(remote_only); i++) {
        if (invocation_option(call, remote_only[i]) != NULL) {
            error_record(err, ERROR_INPUT, "--%s goes only with --to", remote_only[i]);
            return error_hint(err, "add --to with the URL of lockstep serve, or leave it out");
        }
    }
    struct control *control = invocation_control(call, CONTROL_WRITE, err);
    *site = site_client_of(control);
    return control != NULL;
}

bool site_open(struct invocation *call, bool needs_source, struct site_client *site,
               struct error *err)
{
    if (invocation_option(call, "to") == NULL) {
        return open_local(call, site, err);
    }
    if (invocation_option(call, "token-file") == NULL) {
        error_record(err, ERROR_INPUT, "--to needs --token-file");
        return error_hint(err, "give it a file with the token that serve was started with");
    }
    if (needs_source && invocation_option(call, "source") == NULL) {
        error_record(err, ERROR_INPUT, "--to needs --source");
        return error_hint(
            err, "give the source's URL as this site reaches it: serve does not send its own");
    }
    return open_remote(call, site, err);
}

void site_close(const struct invocation *call, struct site_client site)
{
    if (invocation_option(call, "to") != NULL) {
        site_client_close(site);
    }
}
