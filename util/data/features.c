#include "data/features.h"

enum { STRING_ALIGNMENT = 64, CLOCK_DATA_VERSION = 1 };

static void features_unset(struct features *features, enum feature feature)
{
	free(features->bodies[feature].bytes);
	features->bodies[feature] = (struct feature_body){};
}

void features_set(struct features *features, enum feature feature, const void *bytes, size_t size)
{
	uint8_t *copy = xmalloc(size + 1);
	if (size)
		memcpy(copy, bytes, size);
	features_unset(features, feature);
	features->bodies[feature] = (struct feature_body){ copy, size };
}

void features_release(struct features *features)
{
	for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++)
		features_unset(features, feature);
}

struct cursor features_cursor(const struct features *features, enum feature feature)
{
	return cursor_over(features->bodies[feature].bytes, features->bodies[feature].size);
}

const char *feature_read_string(struct cursor *body)
{
	uint32_t size = cursor_u32(body);
	const uint8_t *text = cursor_bytes(body, size);
	if (text && memchr(text, 0, size))
		return (const char *)text;
	body->overrun |= size > 0;
	return "";
}

const char *features_string(const struct features *features, enum feature feature)
{
	struct cursor body = features_cursor(features, feature);
	const char *text = feature_read_string(&body);
	return body.overrun ? nullptr : text;
}

void feature_write_string(struct outbuf *body, const char *text)
{
	size_t length = strlen(text);
	uint32_t size = (uint32_t)ALIGN_UP(length + 1, STRING_ALIGNMENT);
	outbuf_write(body, &size, sizeof(size));
	outbuf_write(body, text, length);
	outbuf_fill(body, 0, size - length);
}

void features_set_string(struct features *features, enum feature feature, const char *text)
{
	CLEANUP(outbuf_release) struct outbuf body = {};
	feature_write_string(&body, text);
	features_set(features, feature, body.data, body.size);
}

bool features_clock(const struct features *features, struct clock_reference *ret)
{
	struct cursor body = features_cursor(features, FEATURE_CLOCK_DATA);
	uint32_t version = cursor_u32(&body);
	ret->clock_id = (int32_t)cursor_u32(&body);
	ret->wall_ns = cursor_u64(&body);
	ret->clock_ns = cursor_u64(&body);
	return !body.overrun && version == CLOCK_DATA_VERSION;
}

bool features_sample_span(const struct features *features, uint64_t *first_ret, uint64_t *last_ret)
{
	const struct feature_body *times = &features->bodies[FEATURE_SAMPLE_TIME];
	struct cursor cursor = cursor_over(times->bytes, times->size);
	*first_ret = cursor_u64(&cursor);
	*last_ret = cursor_u64(&cursor);
	return *first_ret && *first_ret <= *last_ret;
}
