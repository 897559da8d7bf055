/* assets: the files of this folder that the build embeds, as NUL-terminated text. */
#pragma once

extern const char flame_page_html[], flame_page_css[], flame_palette_css[], flame_drawing_css[], flame_model_js[],
	flame_graph_js[], flame_page_js[];
