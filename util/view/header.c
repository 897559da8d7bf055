#include "view/header.h"

#include "header_features.h"

#include <inttypes.h>
#include <time.h>

/* In a file, our notes begin among this many leading records, if it has any. */
enum { LEADING_RECORDS = 1024 };

static void write_fault_stats(const struct fault_stats *stats, struct outbuf *out)
{
	outbuf_printf(out, "# build id mmap stats: FAULTS %" PRIu64 ", LOST %" PRIu64 ", ", stats->faults, stats->lost);
	if (stats->fixed)
		outbuf_printf(out, "FIXED(%" PRIu64 ")\n", stats->fixed);
	else
		outbuf_string(out, "NOT FIXED\n");
}

static void write_header(const struct recording *recording, const struct fault_count *faults, bool full_info,
			 struct outbuf *out)
{
	time_t modified = (time_t)recording->status.stx_mtime.tv_sec;
	struct tm local;
	char date[64] = "";
	if (localtime_r(&modified, &local))
		strftime(date, sizeof(date), "%a %b %e %T %Y", &local);
	outbuf_printf(out, "# ========\n# captured on    : %s\n# header version : 1\n", date);
	outbuf_printf(
		out, "# data offset    : %" PRIu64 "\n# data size      : %" PRIu64 "\n# feat offset    : %" PRIu64 "\n",
		recording->pipe_mode ? 0 : recording->data_offset, recording->data_size, recording->feature_offset);
	header_write_features(recording, full_info, out);
	if (faults->recorded)
		write_fault_stats(&faults->stats, out);
	if (!recording->pipe_mode)
		header_write_missing_features(&recording->features, out);
	outbuf_string(out, "# ========\n#\n");
}

void header_print_known(const struct recording *recording, const struct catalog *catalog, bool full_info,
			struct outbuf *out)
{
	struct fault_count faults = catalog_faults(catalog);
	write_header(recording, &faults, full_info, out);
}

struct search {
	struct fault_count faults;
	bool saw_note;
};

static void look_for_stats(void *context, const struct record *record)
{
	struct search *search = context;
	struct note note;
	if (record->type != RECORD_EVENT_UPDATE || !note_decode(record, &note))
		return;
	search->saw_note = true;
	if (note.kind == NOTE_STATS)
		search->faults = (struct fault_count){ .recorded = true, .stats = note.stats };
}

struct error *header_print(struct reader *reader, bool full_info, struct outbuf *out)
{
	const struct recording *recording = reader_recording(reader);
	struct search search = {};
	if (recording->seekable) {
		reader_survey_start(reader, look_for_stats, &search, LEADING_RECORDS);
		/* A pipe has them last, and so has a file that was made from one. */
		if (recording->pipe_mode || (search.saw_note && !search.faults.recorded))
			reader_survey(reader, look_for_stats, &search, nullptr);
	}
	for (struct record_batch batch = { .count = !recording->seekable }; batch.count;) {
		TRY(reader_next(reader, &batch));
		for (size_t i = 0; i < batch.count; i++)
			look_for_stats(&search, &batch.records[i]);
	}
	write_header(recording, &search.faults, full_info, out);
	return nullptr;
}
