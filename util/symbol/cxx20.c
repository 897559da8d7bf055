/*
 * The letters that start the newer syntax also occur in identifiers. So a mark is first put in their place, and the
 * library shows what they were by how it prints the mark.
 */
#include "cxx20.h"

#include "iberty.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>

constexpr int MAX_TRIES = 16;

/* A literal template argument, printed as "@". Unlike a type, it does not renumber the back references after it. */
#define ARGUMENT_MARK "Li@E"

/* These functions replace what `out` holds. */
static bool demangle_anew(const char *name, bool parameters, struct outbuf *out)
{
	out->size = 0;
	return iberty_cxx(name, parameters, out);
}

static bool demangle_spliced(const char *name, const char *end, const char *insertion, const char *rest,
			     struct outbuf *out)
{
	CLEANUP(freep) char *spliced = xasprintf("%.*s%s%s", (int)(end - name), name, insertion, rest);
	return demangle_anew(spliced, false, out);
}

/* Ends the name at `at`, if that is the requires-clause after the function's own template arguments. */
static bool cut_requirement(const char *name, const char *at, struct outbuf *out)
{
	return demangle_spliced(name, at, ARGUMENT_MARK, "EE", out) &&
	       (ends_with(outbuf_text(out), "<@>") || ends_with(outbuf_text(out), ", @>")) &&
	       demangle_spliced(name, at, "", "EE", out);
}

/* Leaves out the letter at `at`, if it stands between a class and the name of its constrained friend. */
static bool drop_friend_letter(const char *name, const char *at, struct outbuf *out)
{
	return demangle_spliced(name, at, "1@", at + 1, out) && strstr(outbuf_text(out), "::@::") &&
	       demangle_spliced(name, at, "", at + 1, out);
}

static bool demangle_most(const char *name, bool parameters, struct outbuf *out)
{
	if ((parameters && demangle_anew(name, true, out)) || demangle_anew(name, false, out))
		return true;
	const char *at = name;
	for (int tries = 0; tries < MAX_TRIES && (at = strpbrk(at + 1, "QF")); tries++)
		if (*at == 'Q' ? cut_requirement(name, at, out) : drop_friend_letter(name, at, out))
			return true;
	return false;
}

/* What follows the length and the identifier at `at`, or null. */
static const char *skip_identifier(const char *at)
{
	char *identifier;
	size_t length = strtoul(at, &identifier, 10);
	return isdigit((unsigned char)*at) && strnlen(identifier, length) == length ? identifier + length : nullptr;
}

/* What follows the declaration of a template parameter at `at`. Null unless it is one that nothing can refer back to.
 */
static const char *skip_declaration(const char *at)
{
	if (starts_with(at, "TnDa"))
		return at + strlen("TnDa");
	if (starts_with(at, "TkNS")) {
		at += strlen("TkNS");
		at += strspn(at, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
		at = *at == '_' || *at == 't' ? skip_identifier(at + 1) : nullptr;
		return at && *at == 'E' ? at + 1 : nullptr;
	}
	if (!starts_with(at, "Tk"))
		return nullptr;
	at = skip_identifier(at + (starts_with(at, "TkSt") ? strlen("TkSt") : strlen("Tk")));
	return at && *at != 'I' ? at : nullptr;
}

/* Copies the name with `stand_in` for each such declaration, and without the letter of an explicit object. */
static const char *simplify(const char *name, const char *stand_in, struct outbuf *copy)
{
	if (starts_with(name, "_ZNH")) {
		outbuf_string(copy, "_ZN");
		name += strlen("_ZNH");
	}
	while (*name) {
		const char *rest = skip_declaration(name);
		if (rest)
			outbuf_string(copy, stand_in);
		else
			outbuf_char(copy, *name);
		name = rest ? rest : name + 1;
	}
	return outbuf_text(copy);
}

bool cxx20_demangle(const char *name, bool parameters, struct outbuf *out)
{
	if (!starts_with(name, "_Z"))
		return false;
	CLEANUP(outbuf_release) struct outbuf marked = {};
	CLEANUP(outbuf_release) struct outbuf simple = {};
	CLEANUP(outbuf_release) struct outbuf readable = {};
	if (!demangle_most(simplify(name, ARGUMENT_MARK, &marked), parameters, &readable) ||
	    strstr(outbuf_text(&readable), "Li@") || !demangle_most(simplify(name, "", &simple), parameters, &readable))
		return false;
	outbuf_write(out, readable.data, readable.size);
	return true;
}
