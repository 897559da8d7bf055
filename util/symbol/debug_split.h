/* debug_split: the .dwo files and the .dwp package that hold the entries of split units. All zeros is ready. */
#pragma once

#include "debug_unit.h"

struct split_files {
	VEC(struct split_file *) files;
	struct split_file *package;
	bool looked_for_package;
};

/* The unit with the skeleton's id, or null after a complaint. */
struct unit *split_files_find(struct split_files *files, struct unit *skeleton);
void split_files_release(struct split_files *files);
