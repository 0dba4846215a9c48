#include "export/page.h"

#include <errno.h>
#include <resolv.h>
#include <zlib.h>

#include "base/embed.h"
#include "base/memory.h"

// In the list of embedded files in src/meson.build too.
#define COMMON_FILES(X)              \
	X(common, address, js)       \
	X(common, base, css)         \
	X(common, colours, js)       \
	X(common, data, js)          \
	X(common, dom, js)           \
	X(common, flame, js)         \
	X(common, flame_layout, js)  \
	X(common, format, js)        \
	X(common, grid, js)          \
	X(common, search, js)        \
	X(common, search_worker, js) \
	X(common, surface, js)

COMMON_FILES(PAGE_EMBED)

// Higher levels take three times as long for a tenth less.
#define COMPRESSION_LEVEL 3

static void put_base64(const void *bytes, size_t size, FILE *out)
{
	enum {
		BLOCK = 3 * 1024
	};
	char text[BLOCK / 3 * 4 + 1];
	for (size_t done = 0; done < size; done += BLOCK) {
		b64_ntop((const unsigned char *)bytes + done,
			 size - done < BLOCK ? size - done : BLOCK, text, sizeof(text));
		fputs(text, out);
	}
}

static void put_text(const struct page_file *file, FILE *out)
{
	fputs(file->text, out);
}

static void put_module(const struct page_file *file, FILE *out)
{
	fprintf(out, "\"%s\":\"data:text/javascript;charset=utf-8;base64,", file->name);
	put_base64(file->text, strlen(file->text), out);
	fputs("\",\n", out);
}

static void put_files(const struct page *page, const char *extension,
		      void (*put)(const struct page_file *file, FILE *out), FILE *out)
{
	static const struct page_file common[] = { COMMON_FILES(PAGE_FILE) };
	for (size_t i = 0; i < COUNT_OF(common) + page->file_count; i++) {
		const struct page_file *file =
			i < COUNT_OF(common) ? &common[i] : &page->files[i - COUNT_OF(common)];
		if (strcmp(strrchr(file->name, '.'), extension) == 0)
			put(file, out);
	}
}

static struct ember_error *put_data(const struct page *page, const void *context, FILE *out)
{
	size_t size;
	OWNED(free) char *json = NULL;
	OWNED(fclose) FILE *stream = memory_stream(&json, &size);
	TRY(page->write_data(context, stream));
	if (fflush(stream) != 0 || ferror(stream))
		return error_errno("cannot make the page");

	uLongf packed_size = compressBound(size);
	OWNED(free) Bytef *packed = memory_resize(NULL, packed_size);
	if (compress2(packed, &packed_size, (const Bytef *)json, size, COMPRESSION_LEVEL) != Z_OK)
		return error_new(ENOMEM, "cannot compress the page");
	fputs("<script id=\"recording\" type=\"text/plain\">", out);
	put_base64(packed, packed_size, out);
	fputs("</script>\n", out);
	return NULL;
}

// The data comes last, so that the script can tell if the file has been cut short.
struct ember_error *page_write(const struct page *page, const void *context, FILE *out)
{
	fputs("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width\">\n<link rel=\"icon\" href=\"data:,\">\n"
	      "<title>emberline</title>\n<body class=\"loading\">\n"
	      "<p id=\"trouble\" role=\"alert\"><noscript>This page needs JavaScript. </noscript>"
	      "If nothing else appears, the file is cut short, or the browser is older than 2023.</p>\n"
	      "<style>\n",
	      out);
	put_files(page, ".css", put_text, out);
	fputs("</style>\n", out);
	put_files(page, ".html", put_text, out);
	fputs("<script type=\"importmap\">{\"imports\":{\n", out);
	put_files(page, ".js", put_module, out);
	// JSON allows no comma after the last member.
	fprintf(out,
		"\"none\":\"data:,\"}}</script>\n<script type=\"module\">import \"%s\";</script>\n",
		page->main);
	return put_data(page, context, out);
}
