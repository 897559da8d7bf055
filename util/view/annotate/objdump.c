#include "objdump.h"

#include "base/child.h"
#include "base/file.h"
#include "base/log.h"

#include <ctype.h>
#include <errno.h>
#include <sys/mman.h>

/* The largest functions that compilers make are a few hundred kB. */
constexpr int MAX_FUNCTION_SIZE = 16 << 20;

enum { TEXT_SECTION = 1, SYMBOL_SECTION, STRING_SECTION };

struct strings {
	char none[1], text[sizeof(".text")], symtab[sizeof(".symtab")], strtab[sizeof(".strtab")];
	char function[sizeof(OBJDUMP_SYMBOL)];
};

static const struct strings strings = { "", ".text", ".symtab", ".strtab", OBJDUMP_SYMBOL };

static Elf_Data *add_section(Elf *elf, GElf_Shdr header, Elf_Type type, const void *bytes, size_t size)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = elf_newdata(section);
	if (!data || !gelf_update_shdr(section, &header))
		return nullptr;
	data->d_buf = (void *)bytes;
	data->d_size = size;
	data->d_type = type;
	data->d_align = type == ELF_T_BYTE ? 1 : sizeof(uint64_t);
	return data;
}

static bool write_elf(Elf *elf, const struct function_code *code)
{
	GElf_Ehdr header = {
		.e_type = ET_EXEC,
		.e_machine = code->header.e_machine,
		.e_version = EV_CURRENT,
		.e_flags = code->header.e_flags,
		.e_shstrndx = STRING_SECTION,
	};
	memcpy(header.e_ident, code->header.e_ident, sizeof(header.e_ident));
	if (!gelf_newehdr(elf, header.e_ident[EI_CLASS]) || !gelf_update_ehdr(elf, &header))
		return false;

	GElf_Shdr text = { .sh_name = offsetof(struct strings, text),
			   .sh_type = SHT_PROGBITS,
			   .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
			   .sh_addr = code->address };
	GElf_Shdr symtab = { .sh_name = offsetof(struct strings, symtab),
			     .sh_type = SHT_SYMTAB,
			     .sh_link = STRING_SECTION,
			     .sh_info = 1 };
	GElf_Shdr strtab = { .sh_name = offsetof(struct strings, strtab), .sh_type = SHT_STRTAB };
	GElf_Sym room[2] = {};
	GElf_Sym function = { .st_name = offsetof(struct strings, function),
			      .st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC),
			      .st_shndx = TEXT_SECTION,
			      .st_value = code->address | code->is_thumb,
			      .st_size = code->size };
	size_t symbols_size = gelf_fsize(elf, ELF_T_SYM, ARRAY_SIZE(room), EV_CURRENT);
	return add_section(elf, text, ELF_T_BYTE, code->bytes, code->size) &&
	       gelf_update_sym(add_section(elf, symtab, ELF_T_SYM, room, symbols_size), 1, &function) &&
	       add_section(elf, strtab, ELF_T_BYTE, &strings, sizeof(strings)) && elf_update(elf, ELF_C_WRITE) >= 0;
}

static struct error *wrap_function(const struct function_code *code, int *fd_ret)
{
	*fd_ret = memfd_create("function", MFD_CLOEXEC);
	if (*fd_ret < 0)
		return error_errno(errno, "cannot make a file for objdump");
	Elf *elf = elf_begin(*fd_ret, ELF_C_WRITE, nullptr);
	bool written = elf && write_elf(elf, code);
	elf_end(elf);
	return written ? nullptr : error_new(ERROR_CORRUPT, "cannot make a file for objdump: %s", elf_errmsg(-1));
}

/* Collects the lines "ADDRESS: TEXT", and returns the first that is a message, or null. */
static const char *parse_output(struct listing *listing, const struct function_code *code, const char *program)
{
	const char *complaint = nullptr;
	uint64_t least = 0;
	outbuf_text(&listing->output);
	for (char *rest = listing->output.data, *line; (line = strsep(&rest, "\n"));) {
		char *end;
		uint64_t address = strtoull(line, &end, 16), position = address - code->address;
		if (end > line && end[0] == ':' && isspace((unsigned char)end[1]) && position < code->size &&
		    position >= least) {
			end += 1 + strspn(end + 1, " \t");
			VEC_PUSH(&listing->instructions, (struct listed_instruction){ address, end });
			least = position + 1;
		} else if (!complaint && strstr(line, path_base(program))) {
			complaint = line;
		}
	}
	return complaint;
}

static const char *foreign_advice(const GElf_Ehdr *header)
{
	switch (header->e_machine) {
	case EM_AARCH64:
		return "for aarch64 code install binutils-multiarch, or give --objdump aarch64-linux-gnu-objdump";
	case EM_X86_64:
	case EM_386:
		return "for x86 code install binutils-multiarch, or give --objdump x86_64-linux-gnu-objdump";
	default:
		return "for another architecture install binutils-multiarch, or give its objdump with --objdump";
	}
}

struct error *listing_make(struct listing *listing, const struct function_code *code,
			   const struct annotator_options *options)
{
	if (!code->size || code->size > MAX_FUNCTION_SIZE)
		return error_new(ERROR_LIMIT, "its size, %s, is not between 1 byte and %s",
				 format_size(code->size).text, format_size(MAX_FUNCTION_SIZE).text);
	CLEANUP(fd_closep) int fd = -1;
	TRY(wrap_function(code, &fd));

	const char *program = options->objdump ? options->objdump : "objdump", *style = options->disassembler_style;
	const char *argv[] = { program, "-d",	"-z", "--no-show-raw-insn", "/dev/fd/3", style ? "-M" : nullptr,
			       style,	nullptr };
	log_debug("running %s", program);
	struct child child;
	TRY(error_wrap(child_start(&child, argv, CHILD_WRITES_TO_US, fd), "it takes objdump, from binutils"));
	struct error *err = fd_read_all(child.fd, program, &listing->output);
	int status = child_finish(&child);
	TRY(err);

	const char *complaint = parse_output(listing, code, program);
	if (!status && listing->instructions.count)
		return nullptr;
	if (complaint && (strstr(complaint, "architecture") || strstr(complaint, "format")))
		return error_new(ERROR_UNSUPPORTED, "'%s' cannot disassemble its architecture: %s", program,
				 foreign_advice(&code->header));
	if (complaint)
		return error_new(ERROR_UNSUPPORTED, "%s", complaint);
	return error_new(ERROR_UNSUPPORTED, "'%s' gave no instructions, and exited with status %d", program, status);
}

void listing_release(struct listing *listing)
{
	VEC_RELEASE(&listing->instructions);
	outbuf_release(&listing->output);
}
