/* header: where and how a recording was made, in perf's layout. `full_info` adds the topology, as perf's -I does. */
#pragma once

#include "ident/catalog.h"

/* For --header-only. It may consume the reader, since a pipe tells its build id statistics last. */
[[nodiscard]] struct error *header_print(struct reader *reader, bool full_info, struct outbuf *out);

/* For --header beside other output: what has been read so far. */
void header_print_known(const struct recording *recording, const struct catalog *catalog, bool full_info,
			struct outbuf *out);
