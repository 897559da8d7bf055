#include "fuzz.h"

#include "base/log.h"
#include "rewrite/inject.h"
#include "view/dump.h"
#include "view/export.h"
#include "view/header.h"
#include "view/script.h"
#include "view/stat.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SYMBOLS_TRIED = 48, MAX_INLINE_DEPTH = 64 };

int fuzz_file(const uint8_t *bytes, size_t size)
{
	static int fd = -1;
	if (fd < 0)
		fd = memfd_create("input", MFD_CLOEXEC);
	if (pwrite(fd, bytes, size, 0) != (ssize_t)size || ftruncate(fd, (off_t)size))
		abort();
	log_set_level(LOG_QUIET);
	return fd;
}

static void look_up(struct symbols *symbols, uint64_t offset, struct outbuf *text)
{
	uint32_t version = symbols_version_at(symbols, offset, offset % 2 ? UINT64_MAX / 2 : 0);
	struct symbol symbol;
	if (symbols_find(symbols, offset, version, &symbol))
		demangle(symbol.name, DEMANGLE_FULL, text);
	struct jit_code code;
	if (symbols_jit_code(symbols, version, &code))
		outbuf_write(text, code.eh_frame, code.eh_frame ? code.eh_frame_size : 0);
	struct source_frame frames[MAX_INLINE_DEPTH];
	size_t count = symbols_source_frames(symbols, offset, version, SOURCE_LINES, frames, ARRAY_SIZE(frames));
	for (const struct source_frame *frame = frames; frame < frames + count; frame++)
		outbuf_printf(text, "%s%s", frame->function ? frame->function : "", frame->file ? frame->file : "");
	text->size = 0;
}

void fuzz_symbols(struct error *loading, struct symbols **symbols)
{
	CLEANUP(error_freep) struct error *err = loading;
	if (err)
		return;
	CLEANUP(outbuf_release) struct outbuf text = {};
	size_t count = symbols_count(*symbols);
	for (size_t index = 0; index < count; index += 1 + count / SYMBOLS_TRIED) {
		struct symbol symbol = symbols_get(*symbols, index);
		look_up(*symbols, symbol.offset, &text);
		look_up(*symbols, symbol.offset + symbol.size / 2, &text);
		look_up(*symbols, symbol.offset + symbol.size, &text);
	}
	symbols_free(TAKE(*symbols));
}

static struct error *print_header(const struct reader_options *input, struct outbuf *out)
{
	CLEANUP(reader_freep) struct reader *reader = nullptr;
	TRY(reader_open(input, &reader));
	return header_print(reader, true, out);
}

static struct error *print_script(const struct replay_options *replay, struct outbuf *out)
{
	struct script_options options = { .replay = *replay,
					  .names.inlines = true,
					  .show_mmap = true,
					  .show_task = true,
					  .show_lost = true,
					  .show_switch = true };
	CLEANUP(string_list_release) struct string_list caveats = {};
	return script_print(&options, out, &caveats);
}

static struct error *print_profile(const struct replay_options *replay, struct outbuf *out)
{
	struct profile_options options = { .replay = *replay, .stacks = true };
	CLEANUP(profile_freep) struct profile *profile = nullptr;
	TRY(profile_load(&options, &profile));
	uint32_t event;
	TRY(profile_choose_event(profile, nullptr, &event));
	export_folded(profile, event, false, out);
	return nullptr;
}

void fuzz_recording(const char *path)
{
	/* Anything else may pass for an archive, which is unpacked to disk until the process ends. */
	if (!path_is_recording(path))
		return;
	static int sink = -1;
	if (sink < 0)
		sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
	CLEANUP(outbuf_release) struct outbuf out = outbuf_to_fd(sink, "/dev/null");
	struct replay_options replay = { .input = { .path = path, .force = true }, .finder.symfs = "/dev/null" };

	error_free(print_header(&replay.input, &out));
	error_free(stat_print(&replay.input, &out));
	error_free(dump_print(&replay.input, &out));
	error_free(print_script(&replay, &out));
	error_free(print_profile(&replay, &out));
	struct inject_options inject = { .input = replay.input,
					 .finder = replay.finder,
					 .output = "/dev/null",
					 .id_records = INJECT_HIT_IDS,
					 .repair = true };
	struct inject_result result;
	error_free(inject_run(&inject, &result));
}
