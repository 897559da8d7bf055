#include "iberty.h"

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

enum {
	MAX_READABLE_SIZE = 1 << 16,
	/* Three references can triple a name, so this many cannot make it grow more than 6561 times. */
	FEW_BACK_REFERENCES = 24,
	MAX_NODES = 1 << 16,
	MAX_TEMPLATE_COPIES = 1 << 15, /* the C++ printer puts templates times references on the stack */
	MAX_CONVERSIONS = 8, /* the C++ parser reads the arguments of each twice */
	MAX_RUST_BINDER_DIGITS = 2,
};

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

static size_t count_occurrences(const char *text, const char *part)
{
	size_t count = 0;
	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

/* Could `at` be the G of a binder (FG or DG, a number, _) with more lifetimes than real code has? */
static bool is_large_binder(const char *at)
{
	if (at[-1] != 'F' && at[-1] != 'D')
		return false;
	size_t digits = 0;
	while (isalnum((unsigned char)at[1 + digits]))
		digits++;
	return digits > MAX_RUST_BINDER_DIGITS && at[1 + digits] == '_';
}

/*
 * The library counts through a binder's lifetimes even where it prints nothing. The same letters also occur in
 * identifiers and hashes, so they are replaced by one that is no binder and put back in the result.
 */
bool iberty_rust(const char *name, struct outbuf *out)
{
	enum { STAND_IN = 'Q' };
	if (starts_with(name, "_ZN"))
		return run_library(rust_demangle_callback, name, DMGL_NO_OPTS, out);
	if (!starts_with(name, "_R"))
		return false;
	CLEANUP(freep) char *safe = xstrdup(name);
	bool replaced = false;
	for (char *at = safe; (at = strchr(at, 'G')); at++) {
		if (is_large_binder(at)) {
			*at = STAND_IN;
			replaced = true;
		}
	}
	size_t start = out->size;
	if (!run_library(rust_demangle_callback, safe, DMGL_NO_OPTS, out))
		return false;
	if (!replaced || strstr(name, "FQ") || strstr(name, "DQ"))
		return !replaced;
	for (size_t i = start + 1; i < out->size; i++)
		if (out->data[i] == STAND_IN && (out->data[i - 1] == 'F' || out->data[i - 1] == 'D'))
			out->data[i] = 'G';
	return true;
}

struct census {
	uintptr_t nodes, nodes_size; /* the array that holds them all */
	size_t visited;
};

static bool is_node(const struct census *census, const struct demangle_component *node)
{
	return (uintptr_t)node - census->nodes < census->nodes_size;
}

/* Counts shared nodes each time that they are reached, as printing does. */
static void take_census(struct census *census, const struct demangle_component *node)
{
	while (node && is_node(census, node) && ++census->visited <= MAX_NODES) {
		switch (node->type) {
		case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
		case DEMANGLE_COMPONENT_FUNCTION_PARAM:
		case DEMANGLE_COMPONENT_CHARACTER:
		case DEMANGLE_COMPONENT_NUMBER:
		case DEMANGLE_COMPONENT_UNNAMED_TYPE:
		case DEMANGLE_COMPONENT_FIXED_TYPE:
			return;
		case DEMANGLE_COMPONENT_CTOR:
		case DEMANGLE_COMPONENT_DTOR:
		case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
			node = node->u.s_ctor.name;
			break;
		case DEMANGLE_COMPONENT_LAMBDA:
		case DEMANGLE_COMPONENT_DEFAULT_ARG:
			node = node->u.s_unary_num.sub;
			break;
		default: {
			const struct demangle_component *left = node->u.s_binary.left;
			if (left && !is_node(census, left))
				return; /* a name or a built-in, which points at its text */
			take_census(census, left);
			node = node->u.s_binary.right;
		}
		}
	}
}

/* The places in a C++ name that could be these things. Identifiers may add some. */
struct features {
	size_t templates, references, substitutions, conversions;
	bool has_pack_search, has_ambiguous_scope;
};

static struct features survey(const char *name)
{
	struct features found = {};
	for (const char *at = name; *at; at++) {
		if (*at == 'I')
			found.templates++;
		else if (*at == 'R' || *at == 'O')
			found.references += at[1] == 'T' || at[1] == 'S';
		else if (*at == 'S')
			found.substitutions +=
				at[1] == '_' || isdigit((unsigned char)at[1]) || isupper((unsigned char)at[1]);
		else if (*at == 'c')
			found.conversions += at[1] == 'v' && at[2] && strchr("TPRKOV", at[2]);
		else if (starts_with(at, "Dp"))
			found.has_pack_search |= at[2 + strspn(at + 2, "OKRP")] != 'T';
		else if (starts_with(at, "sp") || starts_with(at, "sZ"))
			found.has_pack_search |= at[2] != 'T' && at[2] != 'f';
		else if (starts_with(at, "sr"))
			found.has_ambiguous_scope |= !at[2] || !strchr("NSTD", at[2]);
	}
	return found;
}

/* The limit on output bounds the work, except for the search for a parameter pack, which prints nothing. */
static bool is_tame(const char *name, int options)
{
	struct features found = survey(name);
	if (found.conversions > MAX_CONVERSIONS || found.templates * found.references > MAX_TEMPLATE_COPIES)
		return false;
	if (!found.has_pack_search || found.substitutions <= FEW_BACK_REFERENCES)
		return true;
	/* For these the library's tree depends on a variable that it does not set. */
	if (found.has_ambiguous_scope)
		return false;
	CLEANUP(freep) void *nodes = nullptr;
	const struct demangle_component *root = cplus_demangle_v3_components(name, options, &nodes);
	struct census census = { .nodes = (uintptr_t)nodes, .nodes_size = 2 * strlen(name) * sizeof(*root) };
	take_census(&census, root);
	return root && census.visited <= MAX_NODES;
}

bool iberty_cxx(const char *name, bool parameters, struct outbuf *out)
{
	int options = DMGL_NO_RECURSE_LIMIT | (parameters ? DMGL_PARAMS | DMGL_ANSI : 0);
	return starts_with(name, "_Z") && is_tame(name, options) &&
	       run_library(cplus_demangle_v3_callback, name, options, out);
}

bool iberty_d(const char *name, struct outbuf *out)
{
	if (!starts_with(name, "_D") || count_occurrences(name, "Q") > FEW_BACK_REFERENCES)
		return false;
	CLEANUP(freep) char *readable = dlang_demangle(name, DMGL_NO_OPTS);
	if (!readable || strlen(readable) > MAX_READABLE_SIZE)
		return false;
	outbuf_string(out, readable);
	return true;
}
