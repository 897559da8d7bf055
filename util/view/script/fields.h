/* fields: which of script's fields an event's lines have. */
#pragma once

#include "view/script.h"

/* Defaults that the event's samples lack are left out; a field that was asked for and is lacking is an error. */
[[nodiscard]] struct error *script_fields_of_event(const struct script_fields *fields, const struct event *event,
						   unsigned *ret);

/* Is a field possibly on for some event? */
bool script_fields_include(const struct script_fields *fields, unsigned field);
