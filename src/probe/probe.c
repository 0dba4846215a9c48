#include "probe/probe.h"

#include <string.h>

#include "base/memory.h"
#include "probe/sites/user_file.h"
#include "probe/socket_address.h"
#include "probe/spec/condition.h"
#include "probe/types/go_types.h"

#define VALUE_SIZE_LIMIT 16384
// Strings always have this much room between them.
#define FIXED_SIZE_LIMIT (CALL_DATA_LIMIT - STRING_LIMIT - 64)
#define BRIEF_BUFFER_SIZE 64
#define MEMBER_TEXT_LIMIT 16

struct probe *probe_create(struct function *function)
{
	struct probe *probe = NEW(struct probe);
	probe->function = function;
	probe->kernel_stack_fetch = probe->branches_fetch = NO_FETCH;
	return probe;
}

void probe_destroy(struct probe *probe)
{
	if (!probe)
		return;
	array_each(item, probe->items) {
		free(item->key);
		array_free(&item->texts);
		array_free(&item->interfaces);
	}
	array_free(&probe->items);
	function_destroy(probe->function);
	free(probe);
}

// Ends the route's steps, which give `size` bytes or a string, and adds them to the plan. Returns
// the fetch's number, or NO_FETCH with the reason in the route.
static int add_fetch(struct probe *probe, struct plan_tables *tables, struct route *route,
		     uint64_t size)
{
	// It may be deferred first, and a string is padded.
	uint64_t room = fetched_span(2 * sizeof(uint64_t)) + fetched_span((uint32_t)size ?: 1);
	struct plan *plan = &probe->plan;
	if (route->needs_return && probe->function->no_return)
		route->gap = "is known only at a return that cannot be seen";
	else if (route->steps.count >= FETCH_STEP_LIMIT)
		route->gap = "lies behind too many pointers";
	else if (plan->fetch_count == FETCH_LIMIT || probe->fixed_size + room > FIXED_SIZE_LIMIT)
		route->gap =
			"does not fit: a probe reads up to 64 values, of 17 KiB besides strings";
	if (route->gap)
		return NO_FETCH;

	plan->reports_return |= route->needs_return;
	probe->fixed_size += room;
	plan->first_steps[plan->fetch_count] = (uint32_t)tables->steps.count;
	array_each(step, route->steps)
		array_push(&tables->steps, *step);
	array_push(&tables->steps, (struct step){ .kind = STEP_END, .size = (uint16_t)size });
	return plan->fetch_count++;
}

struct ember_error *probe_add_condition(struct probe *probe, struct plan_tables *tables,
					const struct condition *condition)
{
	CLEANUP(route_deinit) struct route route = { 0 };
	TRY(condition_check_root(condition, probe->function));
	TRY(route_seek(probe->function, condition->text, &condition->item, &route));
	TRY(condition_compile(condition, probe->function, &route, &tables->patterns));
	if (add_fetch(probe, tables, &route, 0) == NO_FETCH) {
		OWNED(free) char *key = item_key(&condition->item);
		return spec_error(condition->text, condition->item.column, "%s of %s %s", key,
				  probe->function->name, route.gap);
	}
	probe->plan.condition_count++;
	probe->plan.filters_at_return |= route.needs_return;
	return NULL;
}

struct ember_error *probe_add_amount(struct probe *probe, struct plan_tables *tables,
				     const char *text, const struct item *item, struct amount *ret)
{
	CLEANUP(route_deinit) struct route route = { 0 };
	TRY(route_seek(probe->function, text, item, &route));
	OWNED(free) char *key = item_key(item);
	const struct type *type = route.type;
	if (!type_is_word(type) || (type->kind == TYPE_POINTER && !item->format))
		return spec_error(text, item->column, "%s of %s is no integer, but %s", key,
				  probe->function->name, type->name);

	bool is_signed = item->format ? item->format == 'd' : type->is_signed;
	route_load(&route, is_signed);
	int fetch = add_fetch(probe, tables, &route, sizeof(uint64_t));
	if (fetch == NO_FETCH)
		return spec_error(text, item->column, "%s of %s %s", key, probe->function->name,
				  route.gap);
	array_last(&tables->steps).flag = true;
	*ret = (struct amount){ (uint8_t)fetch, is_signed };
	return NULL;
}

// For a kernel stack or branches, whose size is known only at the hit, and is at most `most`.
static int add_gathered(struct probe *probe, struct plan_tables *tables, enum step_kind kind,
			uint64_t most, const char **ret_gap)
{
	CLEANUP(route_deinit) struct route route = { 0 };
	array_push(&route.steps, (struct step){ .kind = kind });
	int fetch = add_fetch(probe, tables, &route, most);
	if (fetch != NO_FETCH)
		array_last(&tables->steps).size = 0;
	*ret_gap = route.gap;
	return fetch;
}

// A pointer in a union may be no pointer at all.
static void add_member_texts(struct probe *probe, struct plan_tables *tables,
			     const struct route *route, struct scalar_array scalars,
			     struct shown_item *shown)
{
	array_each(scalar, scalars) {
		if (!type_is_text(scalar->type) || scalar->is_in_union ||
		    shown->texts.count == MEMBER_TEXT_LIMIT)
			continue;
		CLEANUP(route_deinit)
		struct route member = route_fork(route, scalar->type, scalar->bit_offset);
		route_read_text(&member, probe->function, STRING_LIMIT, false);
		struct member_text text = { scalar->bit_offset / 8,
					    add_fetch(probe, tables, &member, 0) };
		if (text.fetch != NO_FETCH)
			array_push(&shown->texts, text);
	}
}

static void add_interfaces(struct probe *probe, struct plan_tables *tables,
			   const struct route *route, struct scalar_array scalars,
			   struct shown_item *shown)
{
	struct user_file *file = probe->function->file;
	array_each(scalar, scalars) {
		if (!probe->function->is_go || shown->interfaces.count == MEMBER_TEXT_LIMIT ||
		    !(go_type_points_to_itab(scalar->type) ||
		      go_type_points_to_descriptor(scalar->type)))
			continue;
		CLEANUP(route_deinit)
		struct route member = route_fork(route, scalar->type, scalar->bit_offset);
		route_read_go_type(&member);
		array_push(&shown->interfaces,
			   (struct member_text){ scalar->bit_offset / 8,
						 add_fetch(probe, tables, &member,
							   sizeof(struct go_type_part)) });
		shown->go_types = file->go_types =
			file->go_types ?: go_types_create(file->object->fd);
	}
}

static int add_address(struct probe *probe, struct plan_tables *tables, struct route *route)
{
	route_read_address(route);
	int fetch = add_fetch(probe, tables, route, SOCKET_ADDRESS_LIMIT);
	if (fetch != NO_FETCH)
		array_last(&tables->steps).size = 0;
	return fetch;
}

// A socket address is read as well as its pointer or structure, which JSON always has.
static void add_implied_address(struct probe *probe, struct plan_tables *tables,
				const struct route *route, struct shown_item *shown)
{
	CLEANUP(route_deinit) struct route address = route_fork(route, route->type, 0);
	address.is_at_root = route->is_at_root;
	shown->address_fetch = add_address(probe, tables, &address);
}

static struct ember_error *show_bytes(struct probe *probe, struct plan_tables *tables,
				      const char *text, const struct item *item,
				      struct route *route, struct shown_item *shown)
{
	struct type *type = route->type;
	OWNED_ARRAY struct scalar_array scalars = { 0 };
	if (type->size > VALUE_SIZE_LIMIT)
		return spec_error(text, item->column,
				  "%s is larger than 16 KiB; name the parts that you want",
				  type->name);
	if (!type_scalars(type, &scalars))
		route->gap = route->gap ?: "is of a type that is not fully described";

	CLEANUP(route_deinit) struct route whole = route_fork(route, type, 0);
	shown->form = SHOWN_BYTES;
	shown->missing = route_copy(&whole);
	shown->fetch = add_fetch(probe, tables, &whole, type->size);
	if (shown->fetch != NO_FETCH) {
		add_member_texts(probe, tables, route, scalars, shown);
		add_interfaces(probe, tables, route, scalars, shown);
	}
	route->gap = whole.gap;
	return NULL;
}

// Every error is at an address of its own, so as a key, an interface is only its type.
static void show_go_type(struct probe *probe, struct plan_tables *tables, struct route *route,
			 struct shown_item *shown)
{
	struct scalar word = { .type = route->type };
	add_interfaces(probe, tables, route, (struct scalar_array){ .items = &word, .count = 1 },
		       shown);
	shown->form = SHOWN_GO_TYPE;
	route_load(route, false);
	shown->fetch = add_fetch(probe, tables, route, sizeof(uint64_t));
	if (shown->fetch != NO_FETCH)
		array_last(&tables->steps).flag = true;
}

static struct ember_error *show_value(struct probe *probe, struct plan_tables *tables,
				      const char *text, const struct item *item, bool is_brief,
				      struct route *route, struct shown_item *shown)
{
	struct type *type = shown->type = route->type;
	bool is_buffer = route->is_at_root && route->root->is_counted;
	shown->format = (char)(item->format ?: route->is_at_root ? route->root->format : 0);
	shown->is_number = item->format && strchr("dux", item->format) &&
			   (type->kind != TYPE_POINTER || item->format != 'x');
	TRY(route_check_format(text, item, route));
	shown->constants = item->format ? NULL : route_constants(route);
	bool is_address = !item->format &&
			  (type_is_socket_address(type) || type_points_to_socket_address(type));
	if (is_address && !probe->is_keyed)
		add_implied_address(probe, tables, route, shown);

	// An array of a known length may be full, and have no NUL.
	bool is_short_array =
		type->kind == TYPE_ARRAY && type->count > 1 && type->size <= STRING_LIMIT;
	if (item->format == 'a' || (is_address && probe->is_keyed)) {
		shown->form = SHOWN_ADDRESS;
		shown->fetch = add_address(probe, tables, route);
	} else if (probe->is_keyed && route_enter_interface(route)) {
		show_go_type(probe, tables, route, shown);
	} else if (route_is_at_text(route, item) && !is_short_array) {
		shown->form = SHOWN_TEXT;
		route_read_text(route, probe->function,
				is_buffer && is_brief ? BRIEF_BUFFER_SIZE : STRING_LIMIT, false);
		shown->fetch = add_fetch(probe, tables, route, 0);
	} else if (type_is_word(type)) {
		shown->form = SHOWN_WORD;
		shown->bits = route->bit_size ?: 8 * (uint32_t)type->size;
		shown->may_be_errno = route->may_be_errno;
		route_load(route, false);
		// The higher bits can as well be dropped when it is shown.
		if (!probe->is_keyed && route->steps.count &&
		    array_last(&route->steps).kind == STEP_BITS &&
		    !array_last(&route->steps).position)
			(void)array_pop(&route->steps);
		shown->fetch = add_fetch(probe, tables, route, sizeof(uint64_t));
		if (shown->fetch != NO_FETCH)
			array_last(&tables->steps).flag = true;
	} else if (type->kind == TYPE_OPAQUE && route->is_result && route->is_at_root) {
		// Asking for the result of a function that has none still gives its duration.
		probe->plan.reports_return |= !probe->function->no_return;
	} else {
		return show_bytes(probe, tables, text, item, route, shown);
	}
	return NULL;
}

static bool has_key(const struct probe *probe, const char *key)
{
	array_each(item, probe->items)
		if (strcmp(item->key, key) == 0)
			return true;
	return false;
}

struct ember_error *probe_add_item(struct probe *probe, struct plan_tables *tables,
				   const char *text, const struct item *item, bool is_brief,
				   const char **ret_gap)
{
	*ret_gap = NULL;
	if (item_is(item, "stack")) {
		if (!probe->plan.stack_time && !site_has(probe->function->site, SITE_IN_USER_CODE))
			probe->kernel_stack_fetch =
				add_gathered(probe, tables, STEP_KERNEL_STACK,
					     (KERNEL_MAX_DEPTH + 1) * sizeof(uint64_t), ret_gap);
		probe->plan.stack_time = STACK_AT_ENTRY;
		return NULL;
	}
	if (item_is(item, "lbr")) {
		probe->branches_fetch =
			add_gathered(probe, tables, STEP_BRANCHES,
				     SNAPSHOT_BRANCH_LIMIT * BRANCH_ENTRY_SIZE, ret_gap);
		return NULL;
	}

	// The same item in a second format keeps that in its key.
	char *key = item_key(item);
	array_each(earlier, probe->items)
		if (item->format == 'a' && strcmp(earlier->key, key) == 0)
			earlier->address_fetch = NO_FETCH;
	if (has_key(probe, key) && item->format)
		string_append(&key, "/%c", item->format);
	if (has_key(probe, key)) {
		free(key);
		return NULL;
	}
	array_push(&probe->items,
		   (struct shown_item){ .key = key, .fetch = NO_FETCH, .address_fetch = NO_FETCH });

	CLEANUP(route_deinit) struct route route = { 0 };
	TRY(route_seek(probe->function, text, item, &route));
	TRY(show_value(probe, tables, text, item, is_brief, &route, &array_last(&probe->items)));
	*ret_gap = route.gap;
	return NULL;
}

// Whether a spec that named the parameter would get it.
static bool is_usable_name(const struct function *function, const struct parameter *parameter)
{
	const char *name = parameter->name;
	if (!name || !spec_is_plain_name(name))
		return false;
	for (const struct parameter *earlier = function->parameters.items; earlier < parameter;
	     earlier++)
		if (earlier->name && strcmp(earlier->name, name) == 0)
			return false;
	return true;
}

struct item_array probe_default_items(const struct probe *probe)
{
	const struct function *function = probe->function;
	struct item_array items = { 0 };
	size_t count = function->site->shows_untyped_arguments ? function->parameters.count
							       : function->declared_count;
	for (size_t i = 0; i < count; i++) {
		const struct parameter *parameter = &function->parameters.items[i];
		struct item item = { .root = is_usable_name(function, parameter)
						     ? string_copy(parameter->name)
						     : string_format("arg%zu", i) };
		array_push(&items, item);
	}
	if (function->result.type->kind != TYPE_OPAQUE && !function->no_return)
		array_push(&items, (struct item){ .root = string_copy("ret") });
	return items;
}

static uint8_t error_bits(const struct function *function)
{
	const struct type *type = function->result.type;
	bool can_tell = (type->kind == TYPE_INTEGER && type->is_signed && type_is_word(type)) ||
			(type->kind == TYPE_POINTER && function->site->returns_error_pointers);
	return can_tell && function->result.place.count ? (uint8_t)(8 * type->size) : 0;
}

void probe_finish(struct probe *probe, bool wants_return, uint64_t least_duration_ns)
{
	const struct function *function = probe->function;
	struct plan *plan = &probe->plan;
	plan->string_room = (uint16_t)(CALL_DATA_LIMIT - probe->fixed_size);
	plan->result_bits = error_bits(function);
	plan->least_duration_ns = least_duration_ns;
	plan->filters_at_return |= least_duration_ns;
	plan->reports_return |= (wants_return || least_duration_ns) && !function->no_return;
	plan->loops_to_entry = function->loop_jumps.count > 0;
	plan->sees_return = plan->reports_return || plan->loops_to_entry ||
			    (function->site->always_sees_return && !function->no_return);
	if (plan->stack_time && plan->filters_at_return)
		plan->stack_time = STACK_AT_RETURN;
}
