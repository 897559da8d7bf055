/* perf.data in directory mode. The input is the files "data", "data.0" and "data.1", with SEPARATOR between them. */
#include "support/fuzz.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define SEPARATOR "<next file>"
#define FOLDER "directory.data"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const char *const paths[] = { FOLDER "/data", FOLDER "/data.0", FOLDER "/data.1" };
	fuzz_file(bytes, 0);
	mkdir(FOLDER, S_IRWXU);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		const uint8_t *next = memmem(bytes, size, SEPARATOR, strlen(SEPARATOR));
		size_t length = next ? (size_t)(next - bytes) : size;
		unlink(paths[i]);
		CLEANUP(fd_closep) int fd = open(paths[i], O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
		if (!fd_write_all(fd, bytes, length))
			abort();
		length += next ? strlen(SEPARATOR) : 0;
		bytes += length;
		size -= length;
	}
	fuzz_recording(FOLDER);
	return 0;
}
