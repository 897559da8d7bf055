#include "assets.h"

// clang-format off
#define EMBED(name, file) \
	__asm__(".pushsection .rodata\n.globl " #name "\n" #name ":\n" \
		".incbin \"util/view/flame/" file "\"\n.byte 0\n.popsection")
// clang-format on

EMBED(flame_page_html, "page.html");
EMBED(flame_page_css, "page.css");
EMBED(flame_palette_css, "palette.css");
EMBED(flame_drawing_css, "drawing.css");
EMBED(flame_model_js, "model.js");
EMBED(flame_graph_js, "graph.js");
EMBED(flame_page_js, "page.js");
