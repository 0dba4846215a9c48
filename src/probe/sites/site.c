#include "probe/sites/site.h"

#include "base/memory.h"

const struct site_ops *const all_sites[SITE_KIND_COUNT] = {
#define X(constant, name, traits) [constant] = &name##_site,
	SITE_KINDS(X)
#undef X
};

const char *site_wildcard_for_name(const char *target)
{
	return *target ? "" : "*";
}

struct ember_error *site_no_match(const struct spec *spec, const struct nearest *nearest,
				  const char *owner, const char *noun, const char *hint)
{
	OWNED(free) char *question = nearest_question(nearest);
	const char *advice = question ?: hint;
	return spec_error(spec->text, spec->function_column, "%s has no %s %s%s%s", owner, noun,
			  spec->function, advice ? "; " : "", advice ?: "");
}
