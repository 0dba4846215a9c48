#include "base/gzip.h"

#include <zlib.h>

#include "base/memory.h"

struct byte_array gzip(const void *bytes, size_t size)
{
	enum {
		GZIP_WINDOW = 16 + MAX_WBITS,
		MEMORY_LEVEL = 8
	};
	struct byte_array packed = { 0 };
	CLEANUP(deflateEnd) z_stream stream = { .next_in = (Bytef *)bytes, .avail_in = (uInt)size };
	// Only a lack of memory can make it fail.
	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		abort();
	stream.avail_out = (uInt)deflateBound(&stream, size);
	stream.next_out = array_extend(&packed, stream.avail_out);
	deflate(&stream, Z_FINISH);
	array_resize(&packed, stream.total_out);
	return packed;
}
