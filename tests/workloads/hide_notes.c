/* Hides a file's notes from the kernel, which looks for a build id only in PT_NOTE segments: hide_notes FILE */
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int fd = argc == 2 ? open(argv[1], O_RDWR) : -1;
	char *file = mmap(nullptr, (size_t)lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (file == MAP_FAILED)
		return 1;
	const ElfW(Ehdr) *header = (void *)file;
	ElfW(Phdr) *segments = (void *)(file + header->e_phoff);
	for (int i = 0; i < header->e_phnum; i++)
		if (segments[i].p_type == PT_NOTE)
			segments[i].p_type = PT_NULL;
	return 0;
}
