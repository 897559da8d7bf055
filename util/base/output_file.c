#include "base/output_file.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct error *output_file_open(struct output_file *output, const char *path)
{
	*output = (struct output_file){ outbuf_to_fd(STDOUT_FILENO, "standard output"), ATOMIC_FILE_INIT };
	if (text_equal(path, "-") || text_equal(path, "/dev/stdout"))
		return nullptr;
	struct stat status;
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
		output->file.fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		if (output->file.fd < 0)
			return error_errno(errno, "cannot open '%s'", path);
	} else {
		TRY(atomic_file_create(&output->file, path, DEFFILEMODE));
	}
	output->out = outbuf_to_fd(output->file.fd, path);
	return nullptr;
}

struct error *output_file_close(struct output_file *output, struct error *result)
{
	if (!result)
		result = outbuf_flush(&output->out);
	if (!result && output->file.path)
		result = atomic_file_commit(&output->file);
	outbuf_release(&output->out);
	atomic_file_release(&output->file);
	return result;
}
