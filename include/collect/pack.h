/* pack: a recording's binaries as a tar file in the cache's layout, for another machine. */
#pragma once

#include "replay/replay.h"

struct pack_options {
	struct replay_options replay;
	const char *output; /* Null: RECORDING.tar.bz2 */
	const char *exclusions; /* a file of build ids to leave out, or null */
	bool with_recording;
};

/* Caches what it can find, warns of what it cannot, and fails rather than write an empty archive. */
[[nodiscard]] struct error *archive_pack(const struct pack_options *given);
