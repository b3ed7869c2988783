#include "base/stop.h"
#include "cli/command.h"
#include "ops/alert/alert.h"
#include "server/server.h"

#include <stdio.h>

#define DEFAULT_ADDRESS "127.0.0.1:7480"

#ifdef LOCKSTEP_WITH_SERVER

static bool run(struct invocation *call, struct error *err)
{
    const char *listen = invocation_option(call, "listen");
    struct server_options options = {
        .control_url = invocation_control_url(call),
        .listen = listen != NULL ? listen : DEFAULT_ADDRESS,
        .token_file = invocation_option(call, "token-file"),
        .channel_token_file = invocation_option(call, "channel-token-file"),
        .tls_cert_file = invocation_option(call, "tls-cert"),
        .tls_key_file = invocation_option(call, "tls-key"),
    };
    stop_listen();
    /* It is safe to kill anywhere, so it need not wait for a database that hangs. */
    stop_exit_within(3);
    struct server *server = server_start(&options, err);
    if (server == NULL) {
        return false;
    }
    puts(server_url(server));
    fflush(stdout);
    struct alerter *alerter = alerter_new(options.control_url);
    alerter_follow_all(alerter);
    while (!stop_requested()) {
        stop_wait(-1, -1);
    }
    alerter_free(alerter);
    server_stop(server);
    return true;
}

#else

static bool run(struct invocation *call, struct error *err)
{
    (void)call;
    error_record(err, ERROR_FAILED, "serve was left out of this build");
    return error_hint(err, "install libmicrohttpd and build with -DLOCKSTEP_WITH_SERVER=ON");
}

#endif

const struct command command_serve = {
    .name = "serve",
    .operands = "",
    .summary = "Serve the dashboard, metrics, health checks and channels",
    .details = "Prints its URL and answers until SIGTERM or Ctrl-C. It sends the alerts of the\n"
               "groups that have an alert_url.\n"
               "The routes are /, /status.json, /metrics, /healthz and /readyz.\n"
               "Any address but loopback needs --token-file, and row values are shown only with\n"
               "it. A browser gives that token as the password. It cannot write.\n"
               "\n"
               "With --channel-token-file it also takes input: from capture --to and put --to,\n"
               "and as JSON Lines posted to /put/NAME.",
    .example = "lockstep serve --listen 0.0.0.0:7480 --token-file token",
    .options =
        (const struct command_option[]){
            {"listen", "ADDRESS", "Default " DEFAULT_ADDRESS "; port 0 takes a free one"},
            {"token-file", "FILE", "Require the token in this file for reading"},
            {"channel-token-file", "FILE",
             "Accept input from producers that have the token in this file"},
            {"tls-cert", "FILE", "Serve HTTPS with this PEM certificate chain"},
            {"tls-key", "FILE", "The certificate's private key"},
            {0},
        },
    .run = run,
};
