#include "export/export.h"

struct ember_error *export_perfetto(const struct export_input *input, FILE *out)
{
	(void)input;
	(void)out;
	return NULL;
}
