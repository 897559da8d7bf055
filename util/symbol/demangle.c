#include "symbol/demangle.h"

#include "base/text.h"

#include <ctype.h>
#include <setjmp.h>

/* libiberty has allocators with the names of ours. It gets ours, and must not declare its own xmemdup. */
#define xmemdup libiberty_xmemdup
#include <libiberty/demangle.h>
#undef xmemdup

void *xrealloc(void *memory, size_t size)
{
	return xreallocarray(memory, 1, size);
}

/* Longer names stay as they are. A short name can stand for an exponentially longer one. */
enum { MAX_MANGLED_SIZE = 1024, MAX_READABLE_SIZE = 1 << 16 };

struct sink {
	struct outbuf *out;
	size_t room;
	jmp_buf full;
};

typedef int library_demangler(const char *name, int options, demangle_callbackref emit, void *context);

static void emit(const char *text, size_t size, void *context)
{
	struct sink *sink = context;
	if (size > sink->room)
		longjmp(sink->full, 1);
	sink->room -= size;
	outbuf_write(sink->out, text, size);
}

static bool run_library(library_demangler *demangler, const char *name, int options, struct outbuf *out)
{
	struct sink sink = { .out = out, .room = MAX_READABLE_SIZE };
	if (setjmp(sink.full))
		return false;
	return demangler(name, options, emit, &sink);
}

static bool demangle_rust(const char *name, enum demangle_style style, struct outbuf *out)
{
	return (starts_with(name, "_R") || starts_with(name, "_ZN")) &&
	       run_library(rust_demangle_callback, name, style == DEMANGLE_FULL ? DMGL_VERBOSE : DMGL_NO_OPTS, out);
}

static bool demangle_cxx(const char *name, enum demangle_style style, struct outbuf *out)
{
	int options = style == DEMANGLE_FULL ? DMGL_PARAMS | DMGL_ANSI : DMGL_NO_OPTS;
	return (starts_with(name, "_Z") || starts_with(name, "_GLOBAL_")) &&
	       run_library(cplus_demangle_v3_callback, name, options, out);
}

static bool demangle_d(const char *name, UNUSED enum demangle_style style, struct outbuf *out)
{
	CLEANUP(freep) char *readable = starts_with(name, "_D") ? dlang_demangle(name, DMGL_NO_OPTS) : NULL;
	if (readable)
		outbuf_string(out, readable);
	return readable;
}

/* Appends one type of a JVM signature, and returns what follows it or NULL. */
static const char *java_type(const char *at, struct outbuf *out)
{
	static const char codes[] = "BCDFIJSZ";
	static const char *const primitives[] = {
		"byte", "char", "double", "float", "int", "long", "short", "boolean"
	};
	size_t dimensions = strspn(at, "[");
	at += dimensions;
	const char *code = *at ? strchr(codes, *at) : NULL;
	if (code) {
		outbuf_string(out, primitives[code - codes]);
	} else if (*at == 'L' && strchr(at, ';')) {
		while (*++at != ';')
			outbuf_char(out, (char)(*at == '/' ? '.' : *at));
	} else {
		return NULL;
	}
	while (dimensions--)
		outbuf_string(out, "[]");
	return at + 1;
}

/* Ljava/lang/String;indexOf(II)I is java.lang.String.indexOf(int, int). */
static bool demangle_java(const char *name, UNUSED enum demangle_style style, struct outbuf *out)
{
	const char *method = *name == 'L' && !strchr(name, ' ') ? java_type(name, out) : NULL;
	const char *at = method ? strchr(method, '(') : NULL;
	if (!at)
		return false;
	if (*method != '<')
		outbuf_char(out, '.');
	outbuf_write(out, method, (size_t)(++at - method));
	for (const char *separator = ""; at && *at != ')'; separator = ", ") {
		outbuf_string(out, separator);
		at = java_type(at, out);
	}
	outbuf_char(out, ')');
	return at;
}

/* camlList__map_233 is List.map_233, and $XX is a byte in hex. */
static bool demangle_ocaml(const char *name, UNUSED enum demangle_style style, struct outbuf *out)
{
	enum { HEX = 16 };
	static const char prefix[] = "caml";
	if (!starts_with(name, prefix) || !isupper((unsigned char)name[strlen(prefix)]))
		return false;
	for (const char *at = name + strlen(prefix); *at; at++) {
		char byte = *at;
		if (starts_with(at, "__")) {
			byte = '.';
			at++;
		} else if (byte == '$' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
			byte = (char)strtol((char[]){ at[1], at[2], '\0' }, NULL, HEX);
			at += 2;
		}
		outbuf_char(out, byte);
	}
	return true;
}

void demangle(const char *name, enum demangle_style style, struct outbuf *out)
{
	/* Rust's older scheme is also valid C++, so it comes first. */
	static bool (*const languages[])(const char *, enum demangle_style, struct outbuf *) = {
		demangle_rust, demangle_cxx, demangle_d, demangle_java, demangle_ocaml,
	};
	size_t length = strcspn(name, "@");
	if (style != DEMANGLE_NONE && length <= MAX_MANGLED_SIZE) {
		char stem[MAX_MANGLED_SIZE + 1];
		memcpy(stem, name, length);
		stem[length] = '\0';
		size_t start = out->size;
		for (size_t i = 0; i < ARRAY_SIZE(languages); i++) {
			if (languages[i](stem, style, out)) {
				outbuf_string(out, name + length);
				return;
			}
			out->size = start;
		}
	}
	outbuf_string(out, name);
}
