// One page that needs nothing else. Its modules and its data are in base64, so no text of a
// recording is ever read as markup, and its policy forbids it any request.
#include <errno.h>
#include <resolv.h>
#include <zlib.h>

#include "base/embed.h"
#include "base/memory.h"
#include "export/page_data.h"

// In the list of embedded files in src/meson.build too.
#define MODULES(X)        \
	X(build)          \
	X(build_curve)    \
	X(build_graph)    \
	X(build_step)     \
	X(colours)        \
	X(dom)            \
	X(flame)          \
	X(format)         \
	X(layout)         \
	X(main)           \
	X(recording)      \
	X(rows)           \
	X(stacks)         \
	X(summary)        \
	X(table)          \
	X(timeline)       \
	X(timeline_paint) \
	X(viewer)

#define X(name) EMBED(viewer_##name, "web/viewer/" #name ".js");
MODULES(X)
#undef X
EMBED(viewer_style, "web/viewer/page.css");
EMBED(viewer_build_style, "web/viewer/build.css");
EMBED(viewer_body, "web/viewer/page.html");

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

static void put_modules(FILE *out)
{
	static const char *const modules[][2] = {
#define X(name) { #name, viewer_##name },
		MODULES(X)
#undef X
	};
	fputs("<script type=\"importmap\">{\"imports\":{", out);
	for (size_t i = 0; i < COUNT_OF(modules); i++) {
		fprintf(out, "%s\n\"viewer/%s.js\":\"data:text/javascript;charset=utf-8;base64,",
			i ? "," : "", modules[i][0]);
		put_base64(modules[i][1], strlen(modules[i][1]), out);
		fputc('"', out);
	}
	fputs("}}</script>\n<script type=\"module\">import \"viewer/main.js\";</script>\n", out);
}

static struct ember_error *put_data(const struct export_input *input, FILE *out)
{
	size_t size;
	OWNED(free) char *json = NULL;
	OWNED(fclose) FILE *stream = memory_stream(&json, &size);
	CLEANUP(findings_deinit) struct findings findings = findings_collect(input->selection);
	CLEANUP(waiting_deinit) struct waiting waiting = { 0 };
	TRY(waiting_load(input->reader, input->selection, input->first_waits ?: WAITS_SOURCE_NAME,
			 findings.path, &waiting));

	fputc('{', stream);
	page_write_tables(input, &findings, &waiting, stream);
	TRY(page_write_build(input, stream));
	TRY(page_write_summary(input, &findings, &waiting, stream));
	fputc('}', stream);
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

struct ember_error *export_html(const struct export_input *input, FILE *out)
{
	fprintf(out,
		"<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:\">\n"
		"<meta name=\"viewport\" content=\"width=device-width\">\n<link rel=\"icon\" href=\"data:,\">\n"
		"<title>emberline</title>\n<style>\n%s%s</style>\n<body>\n%s",
		viewer_style, viewer_build_style, viewer_body);
	TRY(put_data(input, out));
	put_modules(out);
	return NULL;
}
