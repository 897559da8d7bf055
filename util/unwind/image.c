#include "image.h"

#include "base/text.h"

#include <endian.h>
#include <gelf.h>

/* Real files have about 4 loaded segments, and 3 kinds of PLT. */
#define MAX_REGIONS 256

#define GNU_COMPRESSION_MAGIC "ZLIB"

/* Empty unless it is all inside the file. */
static struct region file_region(const struct image *image, uint64_t offset, uint64_t size, uint64_t address)
{
	if (offset > image->file.size || size > image->file.size - offset)
		return (struct region){ 0 };
	return (struct region){ image->file.bytes + offset, size, address };
}

static struct region region_from(struct region region, uint64_t skipped)
{
	if (skipped >= region.size)
		return (struct region){ 0 };
	return (struct region){ region.bytes + skipped, region.size - skipped, region.address + skipped };
}

static void read_segments(struct image *image, Elf *elf)
{
	GElf_Phdr header;
	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		struct region region = file_region(image, header.p_offset, header.p_filesz, header.p_vaddr);
		if (header.p_type == PT_LOAD && region.size && image->segments.count < MAX_REGIONS)
			VEC_PUSH(&image->segments, region);
		else if (header.p_type == PT_GNU_EH_FRAME)
			image->eh_frame.header = region;
	}
	/* This finds the frames in a file without section headers too. */
	uint64_t address = cfi_frames_address(&image->eh_frame);
	VEC_FOR_EACH (segment, &image->segments)
		if (address && address - segment->address < segment->size)
			image->eh_frame.frames = region_from(*segment, address - segment->address);
}

static void read_compression_header(struct image *image, Elf_Scn *section, struct region region)
{
	GElf_Chdr header;
	if (!gelf_getchdr(section, &header))
		return;
	bool is_32_bit = image->debug_frame.address_size == sizeof(uint32_t);
	region = region_from(region, is_32_bit ? sizeof(Elf32_Chdr) : sizeof(Elf64_Chdr));
	image->packed = (struct packed_bytes){ header.ch_type, region.bytes, region.size, header.ch_size };
}

static void read_gnu_compression_header(struct image *image, struct region region)
{
	size_t magic_size = strlen(GNU_COMPRESSION_MAGIC);
	struct region rest = region_from(region, magic_size + sizeof(uint64_t));
	if (rest.size && memcmp(region.bytes, GNU_COMPRESSION_MAGIC, magic_size) == 0)
		image->packed = (struct packed_bytes){ COMPRESSION_ZLIB, rest.bytes, rest.size,
						       be64toh(load_u64(region.bytes + magic_size)) };
}

static void read_sections(struct image *image, Elf *elf)
{
	size_t names;
	if (elf_getshdrstrndx(elf, &names))
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
		if (!name || header.sh_type == SHT_NOBITS)
			continue;
		struct region region = file_region(image, header.sh_offset, header.sh_size, header.sh_addr);
		if (text_equal(name, ".eh_frame") && region.size)
			image->eh_frame.frames = region;
		else if (text_equal(name, ".debug_frame") && header.sh_flags & SHF_COMPRESSED)
			read_compression_header(image, section, region);
		else if (text_equal(name, ".debug_frame"))
			image->debug_frame.frames = region;
		else if (text_equal(name, ".zdebug_frame"))
			read_gnu_compression_header(image, region);
		else if (text_equal(name, ".note.go.buildid") || ends_with(name, ".gopclntab"))
			image->is_go = true;
		else if ((starts_with(name, ".plt") || text_equal(name, ".iplt")) &&
			 image->plt_sections.count < MAX_REGIONS)
			VEC_PUSH(&image->plt_sections, region);
	}
}

void image_init(struct image *image, int fd)
{
	*image = (struct image){ .debug_frame.is_debug_frame = true };
	if (fd < 0)
		return;
	CLEANUP(error_freep) struct error *err = mapped_file_init(&image->file, fd, "a binary to unwind through");
	if (err)
		return;
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	GElf_Ehdr header;
	if (gelf_getehdr(elf, &header) && header.e_ident[EI_DATA] == ELFDATA2LSB)
		image->machine = machine_find(header.e_machine);
	if (image->machine) {
		uint8_t address_size = header.e_ident[EI_CLASS] == ELFCLASS32 ? sizeof(uint32_t) : sizeof(uint64_t);
		image->eh_frame.address_size = image->debug_frame.address_size = address_size;
		read_segments(image, elf);
		read_sections(image, elf);
	}
	elf_end(elf);
}

struct cfi *image_debug_frame(struct image *image)
{
	if (image->packed.size) {
		image->inflated = inflate_whole(&image->packed);
		if (image->inflated)
			image->debug_frame.frames = (struct region){ image->inflated, image->packed.inflated_size, 0 };
		image->packed.size = 0;
	}
	return &image->debug_frame;
}

void image_release(struct image *image)
{
	cfi_release(&image->eh_frame);
	cfi_release(&image->debug_frame);
	VEC_RELEASE(&image->segments);
	VEC_RELEASE(&image->plt_sections);
	free(image->inflated);
	mapped_file_release(&image->file);
}
