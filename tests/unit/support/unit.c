#include "unit.h"

#include "base/file.h"
#include "base/table.h"

#include <sys/mman.h>
#include <unistd.h>

void assert_ok(struct error *err)
{
	if (err)
		fail_msg("unexpected error: %s", err->message);
}

void assert_fails(struct error *err, const char *text)
{
	if (!err || !strstr(err->message, text))
		fail_msg("expected an error with '%s', got: %s", text, err ? err->message : "success");
	error_free(err);
}

uint64_t random_next(uint64_t *seed)
{
	*seed += 0x9e3779b97f4a7c15;
	return hash_pair(*seed, *seed >> 17);
}

int memory_file(const void *bytes, size_t size)
{
	int fd = memfd_create("test", MFD_CLOEXEC);
	assert_true(fd >= 0 && fd_write_all(fd, bytes, size));
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	return fd;
}
