#include "base/gzip.h"

#include <zlib.h>

#include "base/memory.h"

#define GZIP_WINDOW (16 + MAX_WBITS)
#define MEMORY_LEVEL 8

struct byte_array gzip(const void *bytes, size_t size)
{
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

bool gunzip(struct byte_array packed, size_t limit, struct byte_array *ret)
{
	// The last four bytes give the size, and zlib checks them.
	uint32_t size;
	if (packed.count < sizeof(size) || packed.count > INT32_MAX)
		return false;
	memcpy(&size, packed.items + packed.count - sizeof(size), sizeof(size));
	if (size > limit)
		return false;
	CLEANUP(inflateEnd)
	z_stream stream = { .next_in = packed.items,
			    .avail_in = (uInt)packed.count,
			    .next_out = array_extend(ret, size),
			    .avail_out = size };
	return inflateInit2(&stream, GZIP_WINDOW) == Z_OK &&
	       inflate(&stream, Z_FINISH) == Z_STREAM_END && !stream.avail_out;
}
