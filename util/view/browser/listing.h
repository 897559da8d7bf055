/* listing: the browser's view of one annotated function. */
#pragma once

#include "view/annotation.h"

/* Opens with the hottest instruction of `event` selected, and returns when the user leaves. */
void listing_browse(const struct annotation *annotation, uint32_t event);
