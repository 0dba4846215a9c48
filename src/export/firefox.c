#include "export/export.h"

struct ember_error *export_firefox(const struct export_input *input, FILE *out)
{
	(void)input;
	(void)out;
	return NULL;
}
