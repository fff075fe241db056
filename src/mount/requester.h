/* The process that a request is from. */
#pragma once

#include "copy/copy.h"
#include "mount/node.h"

/* Whether the mode and owners in `st` grant it `rights`, a mask of R_OK, W_OK and X_OK. */
bool requester_is_granted(fuse_req_t req, const struct stat *st, int rights);
/* Whether this path, which is canonical, leads it to the same folder as it leads the mount. */
bool requester_can_reach(fuse_req_t req, const char *folder);
/* For a snapshot that it waits for: its making ends when the process or the mount does. */
struct copy_options requester_snapshot_options(fuse_req_t req, bool keeps_holes);
