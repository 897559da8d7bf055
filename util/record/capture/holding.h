/* holding: a file's way from its first descriptor to its fingerprint note and cache entry, or to being let go. */
#pragma once

#include "files.h"

/* As sighting_open(), and makes room when descriptors have run out. */
int holding_open(struct files *files, const struct sighting *sighting, struct opened_file *ret);

/* Might we still want its bytes, and have no hold on them? */
bool holding_needs_descriptor(const struct file *file);

/* Takes over the descriptor. */
void holding_take(struct files *files, struct file *file, struct opened_file *opened, enum arrival arrival);

/* A sample touched it, or it is wanted regardless. */
void holding_hit(struct files *files, struct file *file);

/* Writes a note that has the id of a file and no fingerprint. */
void holding_tell_id(struct files *files, struct file *file);

/* Writes the notes of the jobs that have ended. */
struct capture_status holding_poll(struct files *files);

/* Is anything held that a process's end should make us let go of at once? */
bool holding_blocks_unmount(const struct files *files);

/* Lets go of files that nothing maps. The caller has just set `last_used_ns` to `now_ns` in all that are mapped. */
void holding_drop_unused(struct files *files);

/* Waits for what is wanted, tells the fate of every file, and warns of those that were hit and not kept. */
void holding_finish(struct files *files);
