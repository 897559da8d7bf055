#include "symbol/demangle.h"

#include "cxx20.h"
#include "iberty.h"

#include "base/text.h"

#include <ctype.h>

/* Appends one type of a JVM signature, and returns what follows it or null. */
static const char *java_type(const char *at, struct outbuf *out)
{
	static const char codes[] = "BCDFIJSZ";
	static const char *const primitives[] = {
		"byte", "char", "double", "float", "int", "long", "short", "boolean"
	};
	size_t dimensions = strspn(at, "[");
	at += dimensions;
	const char *code = *at ? strchr(codes, *at) : nullptr;
	if (code) {
		outbuf_string(out, primitives[code - codes]);
	} else if (*at == 'L' && strchr(at, ';')) {
		while (*++at != ';')
			outbuf_char(out, (char)(*at == '/' ? '.' : *at));
	} else {
		return nullptr;
	}
	while (dimensions--)
		outbuf_string(out, "[]");
	return at + 1;
}

/* Ljava/lang/String;indexOf(II)I is java.lang.String.indexOf(int, int). */
static bool demangle_java(const char *name, struct outbuf *out)
{
	const char *method = *name == 'L' && !strchr(name, ' ') ? java_type(name, out) : nullptr;
	const char *at = method ? strchr(method, '(') : nullptr;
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
static bool demangle_ocaml(const char *name, struct outbuf *out)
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
			byte = (char)strtol((char[]){ at[1], at[2], '\0' }, nullptr, HEX);
			at += 2;
		}
		outbuf_char(out, byte);
	}
	return true;
}

static bool demangle_cxx(const char *name, bool parameters, struct outbuf *out)
{
	size_t start = out->size;
	if (iberty_cxx(name, parameters, out))
		return true;
	out->size = start;
	return cxx20_demangle(name, parameters, out);
}

static bool demangle_cxx_short(const char *name, struct outbuf *out)
{
	return demangle_cxx(name, false, out);
}

static bool demangle_cxx_full(const char *name, struct outbuf *out)
{
	return demangle_cxx(name, true, out);
}

void demangle(const char *name, enum demangle_style style, struct outbuf *out)
{
	/* Rust's older scheme is also valid C++, so it comes first. */
	bool (*const languages[])(const char *, struct outbuf *) = {
		iberty_rust,	style == DEMANGLE_FULL ? demangle_cxx_full : demangle_cxx_short,
		iberty_d,	demangle_java,
		demangle_ocaml,
	};
	size_t length = strcspn(name, "@");
	if (style != DEMANGLE_NONE && length <= MAX_MANGLED_SIZE) {
		char stem[MAX_MANGLED_SIZE + 1];
		memcpy(stem, name, length);
		stem[length] = '\0';
		size_t start = out->size;
		for (size_t i = 0; i < ARRAY_SIZE(languages); i++) {
			if (languages[i](stem, out)) {
				outbuf_string(out, name + length);
				return;
			}
			out->size = start;
		}
	}
	outbuf_string(out, name);
}
