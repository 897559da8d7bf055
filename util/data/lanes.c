#include "lanes.h"

#include "base/log.h"
#include "base/signals.h"

#include <inttypes.h>

void lanes_init(struct lanes *lanes, const struct input *input, const struct decoder *decoder)
{
	*lanes = (struct lanes){ .input = input, .decoder = decoder };
	for (size_t i = 0; i < input->files.count; i++)
		VEC_PUSH(lanes, { .stream = input_stream(input, i, &lanes->pool, decoder) });
}

void lanes_release(struct lanes *lanes)
{
	VEC_FOR_EACH (lane, lanes)
		stream_release(&lane->stream);
	VEC_RELEASE(lanes);
	block_pool_release(&lanes->pool);
}

/* Is an incomplete last record the end of the input, rather than damage in front of the file's features? */
static bool may_be_torn(const struct lanes *lanes, const struct lane *lane)
{
	const struct recording *recording = lanes->decoder->recording;
	return !recording->data_size || lane != lanes->items || !source_available(&lane->stream.outer) ||
	       lane->stream.outer.limit != recording->feature_offset;
}

struct error *lanes_judge(const struct lanes *lanes, struct lane *lane, struct error *err)
{
	/* Nothing says where the records of an unfinished file end: half-written features or zeros may follow them. */
	if (err && err->kind == ERROR_CORRUPT && lanes->input->killed) {
		log_verbose("'%s' ends early: %s", lane->stream.name, err->message);
		error_free(TAKE(err));
		lane->ended = true;
	}
	return error_wrap(err, "cannot read '%s'", lane->stream.name);
}

struct error *lanes_read(struct lanes *lanes, struct lane *lane, struct stream_batch *ret)
{
	struct stream *stream = &lane->stream;
	struct error *err = stream_next(stream, ret);
	if (!err && stream->torn && !may_be_torn(lanes, lane)) {
		stream->torn = false;
		err = error_new(ERROR_CORRUPT, "record at offset %#" PRIx64 " runs past the end of the records",
				source_offset(&stream->outer));
	}
	lane->ended = !ret->count;
	if (lane->ended && !lanes->decoder->recording->seekable)
		signals_stop_sparing();
	return err ? lanes_judge(lanes, lane, err) : nullptr;
}

struct lanes_position lanes_position(const struct lanes *lanes)
{
	struct lanes_position position = {};
	VEC_FOR_EACH (lane, lanes) {
		position.done += lane->stream.outer.end_offset;
		position.total += lane->stream.outer.limit;
		position.torn |= lane->stream.torn;
	}
	return position;
}
