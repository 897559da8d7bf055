/* browser: a report on the terminal, with perf's keys. However the process ends, the terminal is left as it was. */
#pragma once

#include "view/annotation.h"
#include "view/report.h"

/*
 * Runs until the user quits. The report must have a table. Gives ERROR_UNSUPPORTED, having drawn nothing, unless
 * standard input and output are a terminal that can do it.
 */
[[nodiscard]] struct error *browser_run(struct report *report, const struct annotator_options *annotation);
