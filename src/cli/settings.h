/* What the command line asks for. */
#pragma once

#include "job/extract.h"
#include "mount/mount.h"
#include "plan/build.h"
#include "save/stage.h"

struct settings {
	const char *command;
	string_array operands;
	struct arena strings;

	struct recipe recipe; /* its rules; the sources are added later */
	struct plan_options plan;
	struct layout_options layout;
	bool has_align;

	const char *output, *depfile;
	struct save_options save;
	bool json, strict, quiet, is_long, wants_help;

	struct stage_options stage;
	bool no_compat_tail;
	bool adds_layers_once;

	struct extract_options extract;
	bool minds_times;

	struct mount_options mount;
	string_array more_sources;
	bool foreground;
};

void settings_init(struct settings *settings, const char *command);
void settings_cleanup(struct settings *settings);

/* Each of these takes the value of one option, or explains what it expected. */
typedef int (*setter_fn)(struct settings *settings, const char *value, struct error *err);
int set_align(struct settings *settings, const char *value, struct error *err);
int set_any_align(struct settings *settings, const char *value,
		  struct error *err); /* for the drop-ins */
int set_owner(struct settings *settings, const char *value, struct error *err);
int set_mtime(struct settings *settings, const char *value, struct error *err);
int set_exclude(struct settings *settings, const char *value, struct error *err);
int set_program(struct settings *settings, const char *value, struct error *err);
int set_module(struct settings *settings, const char *value, struct error *err);
int set_sysroot(struct settings *settings, const char *value, struct error *err);
int set_kver(struct settings *settings, const char *value, struct error *err);
int set_kmoddir(struct settings *settings, const char *value, struct error *err);
int set_list_dir(struct settings *settings, const char *value, struct error *err);
int set_only(struct settings *settings, const char *value, struct error *err);
int set_share_with(struct settings *settings, const char *value, struct error *err);
int set_reflink(struct settings *settings, const char *value, struct error *err);
int set_sparse(struct settings *settings, const char *value, struct error *err);
int set_compress(struct settings *settings, const char *value, struct error *err);
int set_mode(struct settings *settings, const char *value, struct error *err);
int set_name(struct settings *settings, const char *value, struct error *err);
int set_refresh(struct settings *settings, const char *value, struct error *err);
int set_max_size(struct settings *settings, const char *value, struct error *err);
int set_replaces(struct settings *settings, const char *value, struct error *err);
int set_freeze(struct settings *settings, const char *value, struct error *err);
int set_title(struct settings *settings, const char *value, struct error *err);
int set_cmdline(struct settings *settings, const char *value, struct error *err);

/* SOURCE_DATE_EPOCH, unless --mtime was given. */
int settings_read_environment(struct settings *settings, struct error *err);
