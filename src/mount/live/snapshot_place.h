/* Choosing the folder in which snapshots are made. */
#pragma once

#include "mount/live/snapshot.h"
#include "plan/layout.h"

struct place_request {
	enum snapshot_use use;
	const char *given; /* canonical; NULL to look above the sources, and then in /var/tmp */
	bool is_for_all;   /* prefer a folder that every user can reach */
};

struct snapshot_place {
	char path[PATH_MAX]; /* canonical */
	struct snapshot_trial trial;
};

/* The best that there is, which may be of no use. */
void snapshot_place_find(const struct layout *layout, const struct place_request *request,
			 struct snapshot_place *place);
/* Removes what killed mounts have left in any of the places, and writes nothing else. */
void snapshot_place_sweep(const struct stack *stack, const char *given);

/* What the archives of one mount share. */
struct pin_rules {
	const char *given; /* as above */
	struct diagnostics *diagnostics;
	atomic_bool has_warned;
};

/* For --pin: fails if the place is of no use, and warns once if snapshots will be copies. */
int snapshot_place_for_pins(const struct layout *layout, struct pin_rules *rules,
			    struct snapshot_place *place, struct error *err);
/* What can be told of a --pin-dir before there is any archive. */
int snapshot_place_check_given(const char *given, struct error *err);
