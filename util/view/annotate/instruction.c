#include "instruction.h"

#include <ctype.h>
#include <inttypes.h>

constexpr int MNEMONIC_WIDTH = 7;

/* objdump's text in three parts: before "HEX <f+0x10>", that address, and after it. */
struct parts {
	char *before; /* owns the text */
	const char *after;
	bool has_address;
	uint64_t address;
	char *comment; /* in `before`, where the address is only a remark on an operand; otherwise null */
};

static void parts_release(struct parts *parts)
{
	free(parts->before);
}

/* Safe to print, with spaces for the tabs that objdump uses on most architectures. */
static char *tidy(const char *text)
{
	CLEANUP(outbuf_release) struct outbuf spaced = {};
	for (; *text; text++) {
		if (*text == '\t')
			outbuf_fill(&spaced, ' ', spaced.size < MNEMONIC_WIDTH ? MNEMONIC_WIDTH - spaced.size : 1);
		else
			outbuf_char(&spaced, *text);
	}
	while (spaced.size && spaced.data[spaced.size - 1] == ' ')
		spaced.size--;
	CLEANUP(outbuf_release) struct outbuf safe = {};
	outbuf_safe(&safe, outbuf_text(&spaced));
	return xstrdup(outbuf_text(&safe));
}

/* llvm-objdump marks no address below the function: "callq  0x1180", "bl     0x1180", "... # 0x1180". */
static char *bare_address_end(char *text)
{
	char *last = strrchr(text, ' ');
	if (!last || !starts_with(last, " 0x") ||
	    last[strlen(" 0x") + strspn(last + strlen(" 0x"), "0123456789abcdef")])
		return nullptr;
	bool is_only_operand = text + strcspn(text, " ") + strspn(text + strcspn(text, " "), " ") == last + 1;
	bool is_target = is_only_operand && (text[0] == 'j' || text[0] == 'b' || starts_with(text, "call"));
	return is_target || (last > text && last[-1] == '#') ? last + strlen(last) : nullptr;
}

static struct parts split(const char *text)
{
	struct parts parts = { .before = tidy(text), .after = "" };
	char *marker = strstr(parts.before, " <" OBJDUMP_SYMBOL), *close = marker ? strchr(marker, '>') : nullptr;
	if (!close)
		marker = bare_address_end(parts.before);
	if (!marker)
		return parts;
	char *start = marker;
	while (start > parts.before && (isxdigit((unsigned char)start[-1]) || start[-1] == 'x'))
		start--;
	parts.has_address = true;
	parts.address = strtoull(start, nullptr, 16);
	parts.after = close ? close + 1 : "";
	*start = '\0';
	if (ends_with(parts.before, " # "))
		parts.comment = start - strlen(" # ");
	return parts;
}

static bool is_word(const char *text, const char *word)
{
	return starts_with(text, word) && (text[strlen(word)] == ' ' || !text[strlen(word)]);
}

static const char *skip_prefixes(const char *text)
{
	static const char *const prefixes[] = {
		"addr32", "bnd", "cs", "data16", "ds", "notrack", "rep", "repz", "rex.W"
	};
	for (size_t i = 0; i < ARRAY_SIZE(prefixes);) {
		if (is_word(text, prefixes[i])) {
			text += strlen(prefixes[i]);
			text += strspn(text, " ");
			i = 0;
		} else {
			i++;
		}
	}
	return text;
}

static enum line_kind classify(const struct parts *parts, const char *mnemonic, uint16_t machine)
{
	bool is_aarch64 = machine == EM_AARCH64;
	if (starts_with(mnemonic, "call") || starts_with(mnemonic, "jal") || is_word(mnemonic, "bl") ||
	    is_word(mnemonic, "blx") || (is_aarch64 && starts_with(mnemonic, "blr")))
		return LINE_CALL;
	if (starts_with(mnemonic, "ret") || is_word(mnemonic, "blr"))
		return LINE_RETURN;
	bool branches = mnemonic[0] == 'b' || starts_with(mnemonic, "cb") || starts_with(mnemonic, "tb") ||
			starts_with(mnemonic, "loop");
	if (mnemonic[0] == 'j' || is_word(mnemonic, "br") || (branches && parts->has_address && !parts->comment))
		return LINE_JUMP;
	return LINE_INSTRUCTION;
}

static void write_distance(struct outbuf *out, int64_t distance)
{
	if (distance) {
		outbuf_string(out, distance < 0 ? "-0x" : "+0x");
		outbuf_hex(out, distance < 0 ? -(uint64_t)distance : (uint64_t)distance, 0, ' ');
	}
}

static void write_name(struct outbuf *out, struct named_address named, enum demangle_style style)
{
	if (!named.name || !*named.name)
		return;
	CLEANUP(outbuf_release) struct outbuf readable = {};
	demangle(named.name, style, &readable);
	outbuf_safe(out, outbuf_text(&readable));
	write_distance(out, named.distance);
	if (named.is_slot)
		outbuf_string(out, "@got");
}

/* Puts the name in place of x86's "0x2e82(%rip)" or "[rip+0x2e82]", and drops the comment. */
static const char *name_operand(const struct parts *parts, const char *name, struct arena *arena)
{
	const char *text = parts->before, *start = strstr(text, "(%rip)"), *end, *stop = parts->comment;
	if (start) {
		end = start + strlen("(%rip)");
		while (start > text && (isxdigit((unsigned char)start[-1]) || strchr("x-", start[-1])))
			start--;
	} else if ((start = strstr(text, "[rip")) && (end = strchr(start, ']'))) {
		start++;
	} else {
		return nullptr;
	}
	while (stop > end && stop[-1] == ' ')
		stop--;
	return stop < end ? nullptr :
			    arena_printf(arena, "%.*s%s%.*s", (int)(start - text), text, name, (int)(stop - end), end);
}

static void compose(const struct parts *parts, const char *name, bool relocated, struct arena *arena,
		    struct annotation_line *line)
{
	const char *before = parts->before, *after = parts->after;
	if (!parts->has_address)
		line->text =
			*name ? arena_printf(arena, "%s        # <%s>", before, name) : arena_strdup(arena, before);
	else if (relocated)
		line->text = arena_printf(arena, "%s<%s>%s", before, name, after);
	else if (*name)
		line->text = arena_printf(arena, "%s%" PRIx64 " <%s>%s", before, parts->address, name, after);
	else
		line->text = arena_printf(arena, "%s%" PRIx64 "%s", before, parts->address, after);

	if (parts->has_address && *name)
		line->brief_text = parts->comment ? name_operand(parts, name, arena) :
						    arena_printf(arena, "%s%s%s", before, name, after);
	if (!line->brief_text)
		line->brief_text = line->text;
}

uint32_t instruction_describe(const struct instruction_context *context, const char *text, struct annotation_line *line)
{
	const struct function_code *code = context->code;
	CLEANUP(parts_release) struct parts parts = split(text);
	const char *mnemonic = skip_prefixes(parts.before);
	line->kind = classify(&parts, mnemonic, code->header.e_machine);

	struct named_address relocation = {};
	if (context->file)
		relocation = code_file_relocation(context->file, code, line->address, line->size);
	/* adrp gives a page, and what happens to start there is not what the code is after. */
	bool nameable = parts.has_address && !is_word(mnemonic, "adrp");
	uint64_t distance = parts.address - code->address;
	bool inside = nameable && !relocation.name && distance < code->size;
	CLEANUP(outbuf_release) struct outbuf name = {};
	if (relocation.name) {
		write_name(&name, relocation, context->demangle);
	} else if (inside) {
		outbuf_string(&name, context->function_name);
		write_distance(&name, (int64_t)distance);
	} else if (nameable && context->file) {
		write_name(&name, code_file_name(context->file, code, parts.address), context->demangle);
	}
	compose(&parts, outbuf_text(&name), relocation.name != nullptr, context->arena, line);

	if (starts_with(parts.before, "nop"))
		line->brief_text = "nop";
	if (!inside || line->kind != LINE_JUMP || parts.comment)
		return NO_INDEX;
	line->brief_text = arena_printf(context->arena, "%s%" PRIx64, parts.before, distance);
	return (uint32_t)distance;
}
