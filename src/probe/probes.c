#include "probe/probes.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "probe/spans.h"

DEFINE_ARRAY(spec_array, struct spec);

#define NOTICE_LIMIT 8

void probes_notice(struct probes *probes, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *notice = string_vformat(format, arguments);
	va_end(arguments);
	if (probes->notices.count >= NOTICE_LIMIT) {
		free(notice);
		if (probes->untold_notices++)
			free(array_pop(&probes->notices));
		notice = string_format(
			"and %zu more such notes; a spec for one function shows its own",
			probes->untold_notices);
	}
	array_push(&probes->notices, notice);
}

// The state while one spec is turned into probes. A condition or an item is an error only if it
// suits none of the spec's functions.
struct request {
	struct probes *probes;
	const struct spec *spec;
	struct condition_array conditions;
	enum span_part span_part;
	uint64_t least_duration_ns;
	struct ember_error *refusal; // why the first function was left out
	ARRAY(struct ember_error *) misfits; // for each item, why it has suited no function so far
	size_t added;
};

static void request_deinit(struct request *request)
{
	ember_error_destroy(request->refusal);
	array_each(misfit, request->misfits)
		ember_error_destroy(*misfit);
	array_free(&request->misfits);
}

static struct ember_error *add_filters(struct request *request, struct probe *probe)
{
	const struct function *function = probe->function;
	const struct spec *spec = request->spec;
	bool wants_result = false;
	array_each(item, spec->items)
		wants_result |=
			strcmp(item->root, "ret") == 0 && (spec->offset || spec->site->is_point);
	const struct totals_request *totals = request->probes->totals;
	bool wants_duration = request->least_duration_ns || totals_need_duration(totals);
	const char *obstacle = function->obstacle
				       ?: wants_result || (wants_duration && !request->span_part)
					  ? function->no_return
					  : NULL;
	if (obstacle)
		return spec_error(spec->text, spec->function_column, "%s %s", function->symbol,
				  obstacle);
	array_each(condition, request->conditions)
		TRY(probe_add_condition(probe, &request->probes->tables, condition));
	return probe->is_keyed ? totals_add_amounts(totals, probe, &request->probes->tables) : NULL;
}

static void add_items(struct request *request, struct probe *probe)
{
	const struct spec *spec = request->spec;
	const struct totals_request *totals = request->probes->totals;
	bool are_given = spec->items.count || totals;
	CLEANUP(items_free)
	struct item_array defaults = ARRAY_IF(!are_given, probe_default_items(probe));
	if (request->span_part && defaults.count && item_is(&array_last(&defaults), "ret"))
		item_deinit(&array_pop(&defaults));
	struct item_array items = totals ? totals->values : are_given ? spec->items : defaults;
	for (size_t i = 0; i < items.count; i++) {
		const char *gap;
		struct ember_error *error = probe_add_item(probe, &request->probes->tables,
							   totals ? totals->key_text : spec->text,
							   &items.items[i], !are_given, &gap);
		OWNED(free) char *key = item_key(&items.items[i]);
		if (gap || (error && !are_given))
			probes_notice(request->probes, "%s of %s %s", key, probe->function->name,
				      gap ?: "is too large to show");
		if (are_given && !request->added)
			array_push(&request->misfits, TAKE(error));
		else if (are_given && !error)
			ember_error_destroy(TAKE(request->misfits.items[i]));
		ember_error_destroy(error);
	}
}

static void tell_of_limits(struct probes *probes, const struct probe *probe)
{
	const struct function *function = probe->function;
	if (function->remark)
		probes_notice(probes, "%s %s", function->name, function->remark);
	if (function->may_escape && !function->return_sites.count && probe->plan.reports_return &&
	    !probe->is_optional)
		probes_notice(
			probes,
			"%s may end by a jump to code that is not known; such a call is shown without its return",
			function->name);
	if (!function->is_typed &&
	    probe->plan.fetch_count > (probe->kernel_stack_fetch != NO_FETCH))
		probes_notice(probes,
			      "%s has no type information, so argN and ret are whole registers",
			      function->name);
}

static bool share_site(const struct function *a, const struct function *b)
{
	return a->site == b->site && a->site->is_same_site(a, b);
}

// Totals go by the name of a probe, so a second one of that name at the site would double them.
static struct probe *find_keyed_twin(const struct probes *probes, const struct probe *probe)
{
	array_each(other, ARRAY_IF(probe->is_keyed && !probes->time_spans, probes->all))
		if (share_site((*other)->function, probe->function) &&
		    strcmp((*other)->function->name, probe->function->name) == 0)
			return *other;
	return NULL;
}

static struct ember_error *join_site(struct probes *probes, struct probe *probe)
{
	unsigned count = 1;
	probe->id = probe->plan.site = (uint16_t)(probes->all.count + 1);
	array_each(each, probes->all) {
		struct probe *other = *each;
		if (!share_site(other->function, probe->function))
			continue;
		if (++count > PROBES_AT_SITE_LIMIT)
			return error_new(E2BIG,
					 "%s is in more than %d specs; put their items together",
					 probe->function->name, PROBES_AT_SITE_LIMIT);
		probe->plan.site = other->plan.site;
		other->plan.next = other->plan.next ?: probe->id;
	}
	return NULL;
}

// Takes `function`.
static struct ember_error *add_function(struct request *request, struct function *function,
					bool is_one_of_many)
{
	struct probes *probes = request->probes;
	OWNED(probe_destroy) struct probe *probe = probe_create(function);
	probe->is_keyed = probes->totals && request->span_part != SPAN_END;
	struct ember_error *refusal =
		finder_prepare(request->spec, function) ?: add_filters(request, probe);
	if (refusal) {
		if (function->obstacle && is_one_of_many)
			probes_notice(probes, "%s %s, so it is left out", function->name,
				      function->obstacle);
		if (!request->refusal)
			SWAP(request->refusal, refusal);
		ember_error_destroy(refusal);
		return NULL;
	}

	if (!probes->is_summed && request->span_part != SPAN_END)
		add_items(request, probe);
	request->added++;
	struct probe *twin = find_keyed_twin(probes, probe);
	if (twin) {
		twin->is_optional &= is_one_of_many;
		return NULL;
	}
	probe->is_optional = is_one_of_many;
	bool wants_return = probes->totals ? totals_need_duration(probes->totals)
					   : probes->is_summed || !request->spec->items.count;
	if (request->span_part)
		TRY(span_finish_probe(probe, request->span_part, request->least_duration_ns));
	else
		probe_finish(probe, wants_return, request->least_duration_ns);
	if (probe->plan.sees_return && function->site->prepare_returns)
		function->site->prepare_returns(function);
	tell_of_limits(probes, probe);

	TRY(join_site(probes, probe));
	probes->take_stacks |= probe->plan.stack_time;
	probes->take_branches |= probe->branches_fetch != NO_FETCH;
	array_push(&probes->all, probe);
	probes->all.items[probe->plan.site - 1]->plan.site_takes_kernel_stack |=
		probe->kernel_stack_fetch != NO_FETCH;
	probe = NULL;
	return NULL;
}

static struct ember_error *add_spec(struct probes *probes, const struct spec *spec,
				    struct condition_array conditions, uint64_t least_duration_ns,
				    enum span_part span_part)
{
	if (probes->is_summed || probes->totals)
		TRY(totals_check_items(probes->totals, spec));
	CLEANUP(request_deinit)
	struct request request = { .probes = probes,
				   .spec = spec,
				   .span_part = span_part,
				   .conditions = conditions,
				   .least_duration_ns = least_duration_ns };
	CLEANUP(functions_free) struct function_pointer_array functions = { 0 };
	TRY(finder_find(probes->finder, spec, &functions));
	if (probes->all.count + functions.count > PROBE_LIMIT)
		return error_new(
			E2BIG,
			"'%s' matches %zu functions, and there can be %d probes in all; narrow it",
			spec->text, functions.count, PROBE_LIMIT);

	array_each(function, functions)
		TRY(add_function(&request, TAKE(*function), functions.count > 1));
	if (!request.added)
		return TAKE(request.refusal);
	array_each(misfit, request.misfits)
		TRY(TAKE(*misfit));
	return NULL;
}

// The ends come first. A place that is both then ends one span before it begins the next.
static struct ember_error *add_span(struct probes *probes, struct spec_array specs,
				    struct condition_array conditions, uint64_t least_duration_ns)
{
	if (specs.count != 2)
		return error_new(EINVAL,
				 "--between needs two specs, a start and an end, and has %zu",
				 specs.count);
	const struct spec *start = &specs.items[0], *end = &specs.items[1];
	if (end->items.count)
		return spec_error(
			end->text, end->items.items->column,
			"items have no effect at the end of --between; they are read at its start");
	probes->time_spans = true;
	TRY(add_spec(probes, end, (struct condition_array){ 0 }, 0, SPAN_END));
	size_t end_count = probes->all.count;
	TRY(add_spec(probes, start, conditions, least_duration_ns, SPAN_START));
	return spans_join(probes->all.items, end_count, probes->all.count, end->text);
}

// Tells each probe which others its function can jump to.
static void link_tail_calls(struct probes *probes)
{
	array_each(each, probes->all) {
		struct probe *probe = *each;
		const struct function *function = probe->function;
		size_t count = 0;
		probe->plan.stub_distance =
			function->stub_address
				? (int32_t)(function->stub_address - function->address)
				: 0;
		array_each(address, function->jumps_to)
			array_each(other, probes->all)
				if ((*other)->function->file == function->file &&
				    (*other)->function->address == *address &&
				    probe_leads_site(*other) && count < TAIL_CALLEE_LIMIT)
					probe->plan.tail_callees[count++] = (*other)->id;
	}
}

static void specs_free(struct spec_array *specs)
{
	array_each(spec, *specs)
		spec_deinit(spec);
	array_free(specs);
}

struct ember_error *probes_create(const struct ember_capture_options *options, bool is_summed,
				  struct probes **ret)
{
	*ret = NULL;
	if (!options->probe_count && (options->condition_count || options->slower_than_ns))
		return error_new(EINVAL,
				 "conditions filter the calls of probes, and there is no probe");
	if (!options->probe_count &&
	    (options->key_count || options->sum || options->histogram || options->between))
		return error_new(EINVAL,
				 "totals are of the calls of probes, and there is no probe");
	if (!options->probe_count)
		return NULL;

	CLEANUP(specs_free) struct spec_array specs = { 0 };
	CLEANUP(conditions_free) struct condition_array conditions = { 0 };
	for (size_t i = 0; i < options->probe_count; i++)
		TRY(spec_parse(options->probes[i], array_extend(&specs, 1)));
	for (size_t i = 0; i < options->condition_count; i++)
		TRY(conditions_parse(options->conditions[i], &conditions));

	OWNED(probes_destroy) struct probes *probes = NEW(struct probes);
	probes->is_summed = is_summed;
	probes->finder = finder_create(options);
	array_each(spec, specs)
		TRY(finder_settle(probes->finder, spec));
	TRY(totals_request_create(options, &probes->totals));
	if (options->between)
		TRY(add_span(probes, specs, conditions, options->slower_than_ns));
	for (size_t i = 0; i < specs.count && !options->between; i++) {
		bool is_trigger = i + options->stop_on_count >= specs.count,
		     is_filtered = is_trigger || !options->stop_on_count;
		size_t first = probes->all.count;
		TRY(add_spec(probes, &specs.items[i], ARRAY_IF(is_filtered, conditions),
			     is_filtered ? options->slower_than_ns : 0, SPAN_NONE));
		while (first < probes->all.count)
			probes->all.items[first++]->is_trigger = is_trigger;
	}
	for (struct string_array *notices = &probes->finder->notices; notices->count;)
		array_insert(&probes->notices, 0, array_pop(notices));
	link_tail_calls(probes);
	*ret = TAKE(probes);
	return NULL;
}

void probes_destroy(struct probes *probes)
{
	if (!probes)
		return;
	array_each(probe, probes->all)
		probe_destroy(*probe);
	array_free(&probes->all);
	array_each(notice, probes->notices)
		free(*notice);
	array_free(&probes->notices);
	array_free(&probes->tables.steps);
	array_free(&probes->tables.patterns);
	totals_request_destroy(probes->totals);
	finder_destroy(probes->finder);
	free(probes);
}

bool probes_site_sees_return(const struct probes *probes, uint16_t id)
{
	while (id && !probes->all.items[id - 1]->plan.sees_return)
		id = probes->all.items[id - 1]->plan.next;
	return id;
}
