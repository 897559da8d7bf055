/*
 * Makes the kernel fail to read a build id: maps a library while none of it is in the page cache, then calls the
 * self-contained function at an offset in the file.
 *
 *	map_cold LIBRARY HEX_OFFSET MILLISECONDS
 *
 * The library must be on a disk, and mapped by no other process.
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: map_cold LIBRARY HEX_OFFSET MILLISECONDS");
	struct stat status;
	int library = open(argv[1], O_RDONLY);
	if (library < 0 || fstat(library, &status))
		err(1, "cannot open %s", argv[1]);
	/* Dirty pages would stay. */
	if (fdatasync(library) || posix_fadvise(library, 0, 0, POSIX_FADV_DONTNEED))
		errx(1, "cannot drop %s from the page cache", argv[1]);
	char *image = mmap(nullptr, (size_t)status.st_size, PROT_READ | PROT_EXEC, MAP_PRIVATE, library, 0);
	if (image == MAP_FAILED)
		err(1, "cannot map %s", argv[1]);

	void (*function)(void) = (void (*)(void))(image + strtoul(argv[2], nullptr, 16));
	clock_t end = clock() + strtol(argv[3], nullptr, 10) * (CLOCKS_PER_SEC / 1000);
	while (clock() < end)
		function();
	return 0;
}
