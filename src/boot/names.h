/* What stage adds to the image's name for the files beside it. */
#pragma once

#define BACKUP_SUFFIX ".old"
/* The entry boots the new image by this name while its own still holds the old one. */
#define INTERIM_SUFFIX ".vcpio-interim"
