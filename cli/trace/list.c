// Prints what can be probed, for `trace --list`.
#include "base/error.h"
#include "base/json.h"
#include "display.h"
#include "trace/trace.h"

static void print_text(void *context, const struct ember_function *function)
{
	(void)context;
	display_line("%s %s%s%s", function->probe, function->signature,
		     function->obstacle ? "  # cannot be probed: it " : "",
		     function->obstacle ?: "");
}

static void print_json(void *context, const struct ember_function *function)
{
	(void)context;
	OWNED(json_decref)
	json_t *object = json_pack("{so so so so}", "probe", json_text(function->probe), "symbol",
				   json_text(function->symbol), "signature",
				   json_text(function->is_typed ? function->signature : NULL),
				   "obstacle", json_text(function->obstacle));
	json_dumpf(object, stdout, JSON_COMPACT);
	putchar('\n');
}

struct ember_error *trace_list(const struct ember_capture_options *options, bool as_json)
{
	TRY(ember_list_functions(options, as_json ? print_json : print_text, NULL));
	return fflush(stdout) != 0 || ferror(stdout) ? error_errno("cannot write the output")
						     : NULL;
}
