// The parser of probe specs and conditions.
#include "base/nearest.h"
#include "probe/sites/site.h"
#include "unit.h"

#define PICK(seed, choices) (choices)[random_below(seed, COUNT_OF(choices))]

// A spec in its plainest spelling.
static char *spell(const struct spec *spec)
{
	char *text = string_format("%s:", spec->site->word);
	if (spec->path)
		string_append(&text, "%s[%s+%llu]", spec->path, spec->function,
			      (unsigned long long)spec->offset);
	else
		string_append(&text, "%s", spec->function);
	array_each(item, spec->items) {
		OWNED(free) char *key = item_key(item);
		string_append(&text, "%c%s%s%.1s", item == spec->items.items ? ':' : ',', key,
			      item->format ? "/" : "", &item->format);
	}
	return text;
}

// The plainest spelling, or the error.
static char *parse(const char *text)
{
	CLEANUP(spec_deinit) struct spec spec;
	OWNED(ember_error_destroy) struct ember_error *error = spec_parse(text, &spec);
	return error ? string_copy(ember_error_message(error)) : spell(&spec);
}

TEST(specs_as_people_type_them)
{
	assert_text(parse("kprobe:do_unlinkat:arg1.name,ret,stack"),
		    "kprobe:do_unlinkat:arg1.name,ret,stack");
	assert_text(parse(" Syscall: openat : arg1 , arg2/X, ret,\r\n"),
		    "syscall:openat:arg1,arg2/x,ret");
	assert_text(parse("kprobe:vfs_*:file->f_inode[0x10]/*"), "kprobe:vfs_*:file.f_inode[16]/*");
	assert_text(parse("uprobe:/usr/bin/bash[readline]:ret/s"),
		    "uprobe:/usr/bin/bash[readline+0]:ret/s");
	assert_text(parse("uprobe:my dir/a:b[ns::T<int, 2>::operator[] + 0x1f]"),
		    "uprobe:my dir/a:b[ns::T<int, 2>::operator[]+31]");
	assert_text(parse("uprobe:libstdc++[operator+]:"), "uprobe:libstdc++[operator++0]");
}

TEST(mistakes_name_their_column)
{
	assert_text(parse(""),
		    "'', column 1: expected kprobe:, syscall:, tracepoint:, uprobe: or usdt:");
	assert_text(parse("kprobe:"), "'kprobe:', column 8: expected the name of a function");
	assert_text(parse("kprobe:f+4"),
		    "'kprobe:f+4', column 9: expected a colon and items, or the end");
	assert_text(parse("syscall:read:arg1..x"),
		    "'syscall:read:arg1..x', column 19: expected the name of a field");
	assert_text(parse("syscall:read:ret/q"),
		    "'syscall:read:ret/q', column 18: expected a format: d, u, x, s, a, p or *");
	assert_text(parse("syscall:read:buf[-1]"),
		    "'syscall:read:buf[-1]', column 18: expected an index from 0 to 4294967295");
	assert_text(parse("syscall:read:fd ret"),
		    "'syscall:read:fd ret', column 17: expected a comma, or the end");
	assert_text(
		parse("uprobe:bash:readline"),
		"'uprobe:bash:readline', column 12: expected [FUNCTION], as in uprobe:bash[readline]");
	assert_text(parse("uprobe:bash[readline"), "'uprobe:bash[readline', column 21: expected ]");
}

TEST(each_kind_of_site_has_its_own_word_and_a_whole_table)
{
	for (size_t kind = 0; kind < SITE_KIND_COUNT; kind++) {
		const struct site_ops *site = all_sites[kind];
		assert_int_equal(site->kind, kind);
		assert_true(site->parse && site->wildcard_for && site->find && site->is_same_site);

		OWNED(free) char *text = string_format("%s:", site->word);
		CLEANUP(spec_deinit) struct spec spec;
		ember_error_destroy(spec_parse(text, &spec));
		assert_ptr_equal(spec.site, site);
	}
}

TEST(a_pattern_to_list_may_leave_out_its_function)
{
	assert_text(spec_complete_for_list("syscall:"), "syscall:*");
	assert_text(spec_complete_for_list("kprobe:vfs_read"), "kprobe:vfs_read");
	assert_text(spec_complete_for_list("UPROBE:bash"), "UPROBE:bash[*]");
	assert_text(spec_complete_for_list("uprobe:bash[read*]"), "uprobe:bash[read*]");
	assert_text(spec_complete_for_list("other:"), "other:");
}

// Adds a token to both spellings, with spaces around it in the loose one.
static void add_token(uint64_t *seed, char **plain, char **loose, const char *token)
{
	static const char *const spaces[] = { "", "", "", " ", "  ", "\t", "\r\n" };
	string_append(plain, "%s", token);
	string_append(loose, "%s%s", PICK(seed, spaces), token);
}

static void make_spec(uint64_t *seed, char **plain, char **loose)
{
	static const char *const starts[][6] = {
		{ "kprobe", ":", "vfs_[rw]*" },
		{ "syscall", ":", "open?t" },
		{ "uprobe", ":", "./a b", "[", "main.(*T).f[int]+0", "]" },
		{ "uprobe", ":", "c", "[", "a::operator++12", "]" },
	};
	static const char *const names[] = { "arg0", "arg31", "ret", "_x", "stack_size", "Name9" };
	static const char *const indexes[] = { "0", "7", "4294967295" }, *const formats[] = {
		"d", "u", "x", "s", "*"
	};
	const char *const *start = PICK(seed, starts);
	for (size_t i = 0; i < COUNT_OF(*starts) && start[i]; i++)
		add_token(seed, plain, loose, start[i]);
	for (uint64_t item = 0, count = random_below(seed, 5); item < count; item++) {
		add_token(seed, plain, loose, item ? "," : ":");
		add_token(seed, plain, loose, PICK(seed, names));
		for (uint64_t kind; (kind = random_below(seed, 4)) < 2;) {
			add_token(seed, plain, loose, kind ? "." : "[");
			add_token(seed, plain, loose,
				  kind ? PICK(seed, names) : PICK(seed, indexes));
			add_token(seed, plain, loose, kind ? "" : "]");
		}
		if (random_below(seed, 2)) {
			add_token(seed, plain, loose, "/");
			add_token(seed, plain, loose, PICK(seed, formats));
		}
	}
}

TEST(any_spec_comes_back_however_it_is_spaced)
{
	uint64_t seed = 1;
	for (int i = 0; i < 5000; i++) {
		OWNED(free) char *plain = NULL;
		OWNED(free) char *loose = NULL;
		make_spec(&seed, &plain, &loose);
		assert_text(parse(loose), plain);
	}
}

static void assert_column_is_inside(const char *text, const char *message)
{
	const char *rest = message + 1 + strlen(text);
	assert_memory_equal(rest, "', column ", strlen("', column "));
	assert_in_range(strtoul(rest + strlen("', column "), NULL, 10), 1, strlen(text) + 1);
}

TEST(a_damaged_spec_is_refused_at_a_column_or_parses_to_a_fixed_point)
{
	static const char bytes[] = "[]:,./*+->= \"'\\&~!<0x9a\xff";
	uint64_t seed = 2;
	unsigned refused = 0;
	for (int i = 0; i < 20000; i++) {
		OWNED(free) char *plain = NULL;
		OWNED(free) char *text = NULL;
		make_spec(&seed, &plain, &text);
		for (uint64_t edits = 1 + random_below(&seed, 3); edits-- && *text;)
			text[random_below(&seed, strlen(text))] = PICK(&seed, bytes);

		OWNED(free) char *result = parse(text);
		if (*result == '\'') {
			assert_column_is_inside(text, result);
			refused++;
		} else {
			assert_text(parse(result), result);
		}

		const char *items = strrchr(text, ':') ? strrchr(text, ':') + 1 : text;
		CLEANUP(conditions_free) struct condition_array conditions = { 0 };
		OWNED(ember_error_destroy)
		struct ember_error *error = conditions_parse(items, &conditions);
		if (error)
			assert_column_is_inside(items, ember_error_message(error));
	}
	assert_in_range(refused, 5000, 19000);
}

TEST(conditions_have_an_item_an_operator_and_an_operand)
{
	CLEANUP(conditions_free) struct condition_array conditions = { 0 };
	assert_null(
		conditions_parse("ret<=-2&&arg0->name !~ '*.\\'h\\n' && fd/d = 3", &conditions));
	assert_int_equal(conditions.count, 3);
	assert_int_equal(conditions.items[0].orders, ORDER_LESS | ORDER_EQUAL);
	assert_string_equal(conditions.items[0].operand, "-2");
	assert_text(item_key(&conditions.items[1].item), "arg0.name");
	assert_true(conditions.items[1].is_glob &&
		    conditions.items[1].orders == (ORDER_LESS | ORDER_GREATER));
	assert_string_equal(conditions.items[1].operand, "*.'h\n");
	assert_true(conditions.items[2].item.format == 'd' &&
		    conditions.items[2].orders == ORDER_EQUAL);

	OWNED(ember_error_destroy)
	struct ember_error *error = conditions_parse("a == 1 || b == 2", &conditions);
	assert_string_equal(ember_error_message(error),
			    "'a == 1 || b == 2', column 8: expected &&, or the end");
}

TEST(a_name_stands_for_copies_and_versions_but_not_for_parts)
{
	assert_true(function_is_named("f", "f.isra.0", "f.isra.0"));
	assert_true(function_is_named("f*", "foo@OLD", "foo@OLD"));
	assert_true(function_is_named("_Z1fv", "_Z1fv", "f"));
	assert_true(function_is_named("f.part.0", "f.part.0", "f.part.0"));
	assert_true(function_is_named("main.part", "main.part", "main.part"));
	assert_false(function_is_named("f", "f.part.0", "f.part.0"));
	assert_false(function_is_named("*", "f.cold", "f.cold"));
	assert_false(function_is_named("main", "main.main", "main.main"));
}

TEST(the_nearest_names_are_offered)
{
	static const char *const names[] = { "close",  "openat2", "do_sys_opnat",
					     "openat", "openat",  "x" };
	CLEANUP(nearest_deinit) struct nearest nearest = { .wanted = "opnat" };
	assert_null(nearest_question(&nearest));
	for (size_t i = 0; i < COUNT_OF(names); i++)
		nearest_consider(&nearest, names[i]);
	assert_text(nearest_question(&nearest), "did you mean openat, openat2 or do_sys_opnat?");
}

RUN_TESTS(CASE(specs_as_people_type_them), CASE(mistakes_name_their_column),
	  CASE(each_kind_of_site_has_its_own_word_and_a_whole_table),
	  CASE(a_pattern_to_list_may_leave_out_its_function),
	  CASE(any_spec_comes_back_however_it_is_spaced),
	  CASE(a_damaged_spec_is_refused_at_a_column_or_parses_to_a_fixed_point),
	  CASE(conditions_have_an_item_an_operator_and_an_operand),
	  CASE(a_name_stands_for_copies_and_versions_but_not_for_parts),
	  CASE(the_nearest_names_are_offered))
