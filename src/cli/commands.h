/* The commands, one to a file. Each returns its exit status. */
#pragma once

#include "cli/message.h"
#include "cli/settings.h"

int command_mount(struct settings *settings);
int command_write(struct settings *settings);
int command_cp(struct settings *settings);
int command_exec(struct settings *settings);
int command_stage(struct settings *settings);
int command_list(struct settings *settings);
int command_explain(struct settings *settings);
int command_cat(struct settings *settings);
int command_extract(struct settings *settings);
int command_diff(struct settings *settings);
int command_verify(struct settings *settings);

/* The drop-ins have their own command lines. */
int command_gen_init_cpio(int argc, char **argv);
int command_dracut_cpio(int argc, char **argv);
