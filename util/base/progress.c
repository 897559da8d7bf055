#include "base/progress.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#include <unistd.h>

constexpr uint64_t FIRST_DELAY_NS = NS_PER_SECOND / 2;
constexpr uint64_t INTERVAL_NS = NS_PER_SECOND / 10;

void progress_init(struct progress *progress, const char *title, uint64_t total)
{
	*progress = (struct progress){ .title = title,
				       .total = total,
				       .next_ns = monotonic_ns() + FIRST_DELAY_NS,
				       .enabled = log_level() >= LOG_NORMAL && isatty(STDERR_FILENO) };
}

void progress_update(struct progress *progress, uint64_t done)
{
	if (!progress->enabled || monotonic_ns() < progress->next_ns)
		return;
	progress->next_ns = monotonic_ns() + INTERVAL_NS;
	progress->shown = true;
	CLEANUP(freep) char *line = nullptr;
	if (progress->total)
		line = xasprintf("%s: %.0f%%", progress->title, percent_of(done, progress->total));
	else
		line = xasprintf("%s: %s", progress->title, format_size(done).text);
	log_status(line);
}

void progress_release(struct progress *progress)
{
	if (progress->shown)
		log_status(nullptr);
	progress->shown = false;
}
