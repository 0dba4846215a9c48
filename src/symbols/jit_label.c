#include "symbols/jit_label.h"

#include "base/memory.h"

// V8's names are "KIND:", a mark for the tier, and "FUNCTION FILE:LINE:COLUMN".
static const char *skip_v8_kind(const char *name)
{
	static const char *const kinds[] = { "JS:",	"LazyCompile:", "Function:",
					     "Script:", "Eval:",	"InterpretedFunction:" };
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		if (strncmp(name, kinds[i], strlen(kinds[i])) == 0) {
			name += strlen(kinds[i]);
			return name + strspn(name, "~^+*'");
		}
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
		return (struct jit_label){ .function = string_copy(rest && *rest ? rest : name) };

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
