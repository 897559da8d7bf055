#include "image.h"

#include "base/text.h"
#include "ident/elf_packed.h"

/* Real files have about 4 loaded segments, and 3 kinds of PLT. */
constexpr int MAX_REGIONS = 256;

static struct region region_of(struct cursor bytes, uint64_t address)
{
	return (struct region){ bytes.pos, cursor_left(&bytes), address };
}

static void read_segments(struct image *image)
{
	const struct elf_file *file = &image->file;
	GElf_Phdr segment;
	for (int index = 0; elf_file_next_segment(file, PT_LOAD, &index, &segment);) {
		struct region region = region_of(elf_file_segment_bytes(file, &segment), segment.p_vaddr);
		if (region.size && image->segments.count < MAX_REGIONS)
			VEC_PUSH(&image->segments, region);
	}
	if (elf_file_next_segment(file, PT_GNU_EH_FRAME, &(int){}, &segment))
		image->eh_frame.header = region_of(elf_file_segment_bytes(file, &segment), segment.p_vaddr);
	/* This finds the frames in a file without section headers too. */
	uint64_t address = cfi_frames_address(&image->eh_frame);
	if (address)
		image->eh_frame.frames = region_of(elf_file_loaded_at(file, address), address);
}

static void read_sections(struct image *image)
{
	VEC_FOR_EACH (section, &image->file.sections) {
		const char *name = section->name;
		struct region region = region_of(elf_file_bytes(&image->file, section), section->header.sh_addr);
		if (!region.size)
			continue;
		bool is_debug_frame = text_equal(name, ".debug_frame") || text_equal(name, ".zdebug_frame");
		if (text_equal(name, ".eh_frame"))
			image->eh_frame.frames = region;
		else if (is_debug_frame && elf_section_is_packed(section))
			image->packed = section;
		else if (is_debug_frame)
			image->debug_frame.frames = region;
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
	error_free(elf_file_map(&image->file, fd, "a binary to unwind through"));
	if (image->file.header.e_ident[EI_DATA] == ELFDATA2LSB)
		image->machine = machine_find(image->file.header.e_machine);
	if (image->machine) {
		uint8_t address_size = image->file.is_64_bit ? sizeof(uint64_t) : sizeof(uint32_t);
		image->eh_frame.address_size = image->debug_frame.address_size = address_size;
		read_segments(image);
		read_sections(image);
	}
}

struct cfi *image_debug_frame(struct image *image)
{
	if (image->packed) {
		size_t size;
		CLEANUP(error_freep)
		struct error *err = elf_file_unpack(&image->file, TAKE(image->packed), &image->inflated, &size);
		if (!err)
			image->debug_frame.frames = (struct region){ image->inflated, size, 0 };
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
	elf_file_release(&image->file);
}
