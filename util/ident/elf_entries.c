#include "ident/elf_entries.h"

struct symbol_section elf_file_symbols(const struct elf_file *file, const struct elf_section *section)
{
	struct symbol_section table = { .is_64_bit = file->is_64_bit };
	if (!elf_file_bytes(file, section).pos)
		return table;
	struct cursor names = elf_file_bytes(file, elf_file_section_numbered(file, section->header.sh_link));
	Elf_Data *data = elf_getdata(elf_getscn(file->elf, (size_t)(section - file->sections.items)), nullptr);
	if (!data || data->d_type != ELF_T_SYM || !ends_with_string(names))
		return table;
	table.symbols = data->d_buf;
	table.count = data->d_size / (file->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
	table.names = (const char *)names.pos;
	table.names_size = cursor_left(&names);
	return table;
}

bool elf_file_next_relocation(const struct elf_file *file, const struct elf_section *section, struct cursor *cursor,
			      struct relocation *ret)
{
	ret->offset = elf_file_word(file, cursor);
	uint64_t info = elf_file_word(file, cursor);
	ret->type = (uint32_t)(file->is_64_bit ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info));
	ret->symbol = (uint32_t)(file->is_64_bit ? ELF64_R_SYM(info) : ELF32_R_SYM(info));
	ret->has_addend = section->header.sh_type == SHT_RELA;
	ret->addend = ret->has_addend ? elf_file_word(file, cursor) : 0;
	return !cursor->overrun;
}
