/* Mounting through libfuse, and what comes of the mount options. */
#pragma once

#include "mount/server.h"

/* Whether users other than the mounting one may come to the mount. */
bool session_admits_others(const struct server *server);
bool session_is_read_only(const struct server *server);
/* Sets server->session, which is to be closed even if this fails. */
int session_open(struct server *server, struct error *err);
/* Until it is unmounted or told to end by a signal. */
int session_serve(struct server *server, struct error *err);
void session_close(struct server *server);
