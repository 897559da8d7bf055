#include "view/report_table.h"

#include <math.h>

static const double hot_percent = 5, warm_percent = 0.5;
static const double largest_percent = 1e15; /* only sums that wrapped around come near it */
static const char percent_tail[] = ".00%";
static const char *const colour_starts[] = { [HEAT_NONE] = "", [HEAT_WARM] = "\033[32m", [HEAT_HOT] = "\033[31m" };
static const char colour_end[] = "\033[m";

void write_heated(struct outbuf *out, const char *text, enum heat heat)
{
	outbuf_string(out, colour_starts[heat]);
	outbuf_string(out, text);
	outbuf_string(out, heat ? colour_end : "");
}

enum heat heat_of_percent(double percent)
{
	return fabs(percent) >= hot_percent ? HEAT_HOT : fabs(percent) > warm_percent ? HEAT_WARM : HEAT_NONE;
}

/* Rounds as printf does: the exact product decides, and only a true tie goes to the even side. */
static uint64_t to_hundredths(double percent)
{
	percent = MIN(percent, largest_percent);
	double scaled = percent * 100;
	if (scaled - floor(scaled) != 0.5)
		return (uint64_t)rint(scaled);
	double lost = fma(percent, 100, -scaled);
	return (uint64_t)(lost > 0 ? ceil(scaled) : lost < 0 ? floor(scaled) : rint(scaled));
}

size_t percent_length(double percent)
{
	return decimal_length(to_hundredths(percent) / 100) + strlen(percent_tail);
}

size_t write_percent(struct outbuf *out, double percent, size_t width, bool colour)
{
	size_t tail = strlen(percent_tail);
	enum heat heat = colour ? heat_of_percent(percent) : HEAT_NONE;
	uint64_t hundredths = to_hundredths(percent);
	if (heat)
		outbuf_string(out, colour_starts[heat]);
	outbuf_decimal(out, hundredths / 100, width > tail ? width - tail : 0, ' ');
	outbuf_char(out, '.');
	outbuf_decimal(out, hundredths % 100, 2, '0');
	outbuf_char(out, '%');
	if (heat)
		outbuf_string(out, colour_end);
	return MAX(decimal_length(hundredths / 100) + tail, width);
}

void write_graph_value(struct outbuf *out, const struct graph_options *options, struct profile_total weight,
		       uint64_t whole, bool colour)
{
	if (options->value == VALUE_PERCENT)
		write_percent(out, percent_of(weight.period, whole), 0, colour);
	else
		outbuf_decimal(out, options->value == VALUE_PERIOD ? weight.period : weight.samples, 0, ' ');
}
