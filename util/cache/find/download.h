/* download: files from debuginfod servers, unverified. Any number of threads may download at once. */
#pragma once

#include "ident/build_id.h"

enum download_kind { DOWNLOAD_EXECUTABLE, DOWNLOAD_DEBUG_INFO, DOWNLOAD_SOURCE };

struct download {
	int fd; /* -1 on failure */
	char *path; /* in the library's own cache; the caller frees it */
	const char *failure;
};

struct downloader;

/* Null when `urls` names no server. The library is set up through the environment, so call this before threads start.
 */
struct downloader *downloader_new(const char *urls);
void downloader_free(struct downloader *downloader);

/* `path` is the source file to fetch, or else only a name to show. */
struct download download(struct downloader *downloader, enum download_kind kind, const struct build_id *id,
			 const char *path);
