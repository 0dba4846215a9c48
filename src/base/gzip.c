#include "base/gzip.h"

#include <zlib.h>

#include "base/memory.h"

uint8_t *gzip(const void *bytes, size_t size)
{
	enum {
		GZIP_WINDOW = 16 + MAX_WBITS,
		MEMORY_LEVEL = 8
	};
	uint8_t *packed = NULL;
	CLEANUP(deflateEnd) z_stream stream = { .next_in = (Bytef *)bytes, .avail_in = (uInt)size };
	// Only a lack of memory can make it fail.
	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		abort();
	stream.avail_out = (uInt)deflateBound(&stream, size);
	stream.next_out = arraddnptr(packed, stream.avail_out);
	deflate(&stream, Z_FINISH);
	arrsetlen(packed, stream.total_out);
	return packed;
}
