/* file_header: reads what a file holds outside its records: the header, the events and the features. */
#pragma once

#include "decoder.h"

/* From the first `size` bytes of an input: is it a recording, in which mode and in which byte order? */
[[nodiscard]] struct error *file_header_identify(const struct pipe_header *header, size_t size,
						 struct recording *recording);

/* Fills in the decoder's recording. A file that lacks its end is `incomplete`, which is no error. */
[[nodiscard]] struct error *file_header_read(int fd, uint64_t file_size, struct decoder *decoder);
