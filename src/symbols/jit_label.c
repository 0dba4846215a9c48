#include "symbols/jit_label.h"

#include <stdbool.h>

#include "base/memory.h"

// A tier's mark is one sign. Optimised code has an "o" before it if it was made to be entered in
// the middle of a loop, and a "'" after it if it was made for one closure.
static const char *skip_v8_tier(const char *name)
{
	const char *sign = name + (name[0] == 'o');
	if (!*sign || !strchr("~^+*", *sign))
		return name;
	return sign + 1 + (sign[1] == '\'');
}

// WebAssembly's tiers are told by the compiler's name, which comes last.
static char *without_wasm_tier(const char *name)
{
	const char *dash = strrchr(name, '-');
	bool has_tier = dash && dash > name &&
			(strcmp(dash, "-liftoff") == 0 || strcmp(dash, "-turbofan") == 0);
	return has_tier ? string_format("%.*s", (int)(dash - name), name) : string_copy(name);
}

// V8's names are "KIND:", a mark for the tier, and "FUNCTION FILE:LINE:COLUMN".
static const char *skip_v8_kind(const char *name)
{
	static const char *const kinds[] = { "JS:",	"LazyCompile:", "Function:",
					     "Script:", "Eval:",	"InterpretedFunction:" };
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		if (strncmp(name, kinds[i], strlen(kinds[i])) == 0)
			return skip_v8_tier(name + strlen(kinds[i]));
	}
	return NULL;
}

static int cut_last_number(char *text)
{
	char *colon = strrchr(text, ':');
	size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
	if (!digits || digits > 9 || colon[1 + digits])
		return 0;
	*colon = '\0';
	return (int)strtol(colon + 1, NULL, 10);
}

struct jit_label jit_label_parse(const char *name)
{
	const char *rest = skip_v8_kind(name);
	const char *gap = rest ? strstr(rest, " /") ?: strrchr(rest, ' ') : NULL;
	if (!gap)
		return (struct jit_label){ .function = rest && *rest ? without_wasm_tier(rest)
								     : string_copy(name) };

	struct jit_label label = { .file = string_copy(gap + 1) };
	int last = cut_last_number(label.file);
	label.line = cut_last_number(label.file) ?: last;
	label.function =
		gap > rest ? string_format("%.*s", (int)(gap - rest), rest)
			   : string_format("(anonymous) %s:%d", basename(label.file), label.line);
	return label;
}

void jit_label_deinit(struct jit_label *label)
{
	free(label->function);
	free(label->file);
}
