/* write() sets the times first and copies afterwards, so a stamp can be that of one in progress. */
#pragma once

#include "file/stamp.h"

/* Waits for any buffered write to this file that has begun, by taking the inode's lock once. */
void writer_wait(int fd, const struct stamp *stamp);
