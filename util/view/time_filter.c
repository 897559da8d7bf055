#include "time_filter.h"

#include <ctype.h>

#define SPACES " \t"

/* SECONDS[.FRACTION], exactly; nothing at all leaves `*ret` alone. Returns what follows, or null. */
static const char *parse_seconds(const char *text, uint64_t *ret)
{
	if (!isdigit((unsigned char)*text) && *text != '.')
		return text;
	uint64_t seconds = 0;
	for (; isdigit((unsigned char)*text); text++) {
		seconds = seconds * 10 + (uint64_t)(*text - '0');
		if (seconds >= UINT64_MAX / NS_PER_SECOND)
			return nullptr;
	}
	*ret = seconds * NS_PER_SECOND;
	if (*text == '.')
		for (uint64_t unit = NS_PER_SECOND / 10; isdigit((unsigned char)*++text); unit /= 10)
			*ret += unit * (uint64_t)(*text - '0');
	return text;
}

/* "START,STOP START,STOP", where either end may be left out. */
static bool parse_absolute(const char *text, struct time_ranges *ranges)
{
	while (*(text += strspn(text, SPACES))) {
		struct time_span range = { 0, UINT64_MAX };
		text = parse_seconds(text, &range.first);
		if (text && *text == ',')
			text = parse_seconds(text + 1, &range.last);
		if (!text || (*text && !strchr(SPACES, *text)) || range.first > range.last)
			return false;
		VEC_PUSH(ranges, range);
	}
	return true;
}

static const char *parse_percentage(const char *text, double *ret)
{
	char *end;
	*ret = strtod(text, &end) / 100;
	return isdigit((unsigned char)*text) && *end == '%' ? end + 1 : nullptr;
}

/* "10%/2" (the second tenth), "10%" (the first) or "30%-40%". */
static bool parse_share(const char *text, struct time_span whole, struct time_ranges *ranges)
{
	double from = 0;
	double to;
	uint64_t slice;
	text = parse_percentage(text, &to);
	if (text && *text == '-') {
		from = to;
		text = parse_percentage(text + 1, &to);
	} else if (text && *text == '/' && parse_u64(text + 1, &slice) && slice) {
		from = to * (double)(slice - 1);
		to *= (double)slice;
		text = "";
	}
	const double rounding = 1e-9;
	if (!text || *text || from >= to || to > 1 + rounding)
		return false;
	/* Neighbouring shares must not both hold the instant between them. */
	double length = (double)(whole.last - whole.first);
	VEC_PUSH(ranges, { whole.first + (uint64_t)(from * length),
			   to > 1 - rounding ? whole.last : whole.first + (uint64_t)(to * length) - 1 });
	return true;
}

struct error *time_ranges_parse(const char *text, struct replay *replay, struct time_ranges *ret)
{
	bool valid = true;
	if (strchr(text, '%')) {
		struct time_span whole;
		if (!replay_survey_span(replay, &whole))
			return error_new(ERROR_USAGE,
					 "--time in percent needs a file: the length of a pipe is unknown");
		CLEANUP(string_list_release) struct string_list shares = {};
		string_list_split(&shares, text);
		VEC_FOR_EACH (share, &shares)
			valid &= parse_share(*share, whole, ret);
	} else {
		valid = parse_absolute(text, ret);
	}
	if (!valid || !ret->count)
		return error_new(ERROR_USAGE,
				 "bad --time '%s': use START,STOP in seconds, or shares such as 10%%/2 or 0%%-10%%",
				 text);
	return nullptr;
}
