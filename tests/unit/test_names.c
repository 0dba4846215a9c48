#include "unit.h"

#include "capture/tasks/exec.h"
#include "symbols/demangle.h"
#include "symbols/jit_label.h"
#include "symbols/kernel.h"
#include "symbols/kernel_lookup.h"

TEST(cxx_and_rust_are_demangled)
{
	assert_text(demangle("_ZN4shop5BenchIlE4workEl"), "shop::Bench<long>::work");
	assert_text(demangle("_ZN4shop4workEl.cold"), "shop::work");
	assert_text(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
	assert_text(demangle("_RNvNtCs1234_7mycrate5inner3run"), "mycrate::inner::run");
}

#define RUST_HASH "17h0123456789abcdefE"

TEST(rust_names_have_their_own_letters)
{
	assert_text(demangle("_ZN4shop13gr$uf6$$udf$e" RUST_HASH), "shop::größe");
	assert_text(demangle("_ZN4shop15_$u6f22$$u5b57$" RUST_HASH), "shop::漢字");
	assert_text(demangle("_ZN4shop9_$u20000$" RUST_HASH ".llvm.123"), "shop::\U00020000");
	assert_text(demangle("_ZN48_$LT$shop..Ma$udf$$u20$as$u20$core..ops..Add$GT$3add" RUST_HASH),
		    "<shop::Maß as core::ops::Add>::add");
	assert_text(demangle("_RNvCs1234_4shopu9gre_6ka8i"), "shop::größe");
}

TEST(rust_escapes_that_are_no_letters_stay)
{
	assert_text(demangle("_ZN4shop28a$ud800$$u110000$$u9b$$u0$$u" RUST_HASH),
		    "shop::a$ud800$$u110000$$u9b$$u0$$u");
	assert_text(demangle("_ZN4shop6a$uf6$Ev"), "shop::a$uf6$");
}

TEST(versions_go_and_other_names_stay)
{
	assert_text(demangle("memcpy@@GLIBC_2.14"), "memcpy");
	assert_text(demangle("_Znwm@GLIBCXX_3.4"), "operator new");
	assert_text(demangle("_Znwm@plt"), "operator new@plt");
	assert_text(demangle("_Znonsense"), "_Znonsense");
	assert_text(demangle("i"), "i");
}

TEST(name_that_doubles_at_every_step_stays_mangled)
{
	char symbol[1024], *end = stpcpy(symbol, "_Z1fI1AIiiE");
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		end += sprintf(end, "S0_IS%c_S%c_E", *digit, *digit);
	stpcpy(end, "Evv");
	assert_text(demangle(symbol), symbol);
}

static char *function_of(const char *name)
{
	struct jit_label label = jit_label_parse(name);
	free(label.file);
	return label.function;
}

TEST(every_tier_of_v8_gives_one_function)
{
	static const char *const marks[] = {
		"", "~", "^", "+", "*", "+'", "*'", "o+", "o*", "o*'"
	};
	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		OWNED(free) char *named = string_format("JS:%sopen /app/a.js:3:14", marks[i]);
		assert_text(function_of(named), "open");
		OWNED(free) char *unnamed = string_format("JS:%s /app/a.js:3:14", marks[i]);
		assert_text(function_of(unnamed), "(anonymous) a.js:3");
	}
	assert_text(function_of("JS:~o /app/a.js:3:14"), "o");
	assert_text(function_of("JS:o*** /app/a.js:3:14"), "**");
	assert_text(function_of("JS:wasm-function[0]-0-liftoff"), "wasm-function[0]-0");
	assert_text(function_of("JS:wasm-function[0]-0-turbofan"), "wasm-function[0]-0");
}

TEST(program_name_is_not_cut)
{
	assert_text(exec_program_name("/usr/bin/x86_64-linux-gnu-gcc-12", "x86_64-linux-gn"),
		    "x86_64-linux-gnu-gcc-12");
	assert_text(exec_program_name("/dev/fd/3", "runc"), "runc");
}

TEST(trampoline_that_claims_a_page_hides_no_neighbour)
{
	struct kernel_symbols *symbols = kernel_symbols_create();
	kernel_symbols_add(symbols, 0x1100, 0x1000, "first");
	kernel_symbols_add(symbols, 0x1400, 0x100, "program");
	kernel_symbols_add(symbols, 0x1280, 0x40, "freed");
	kernel_symbols_add(symbols, 0x1280, 0, "freed");
	assert_string_equal(kernel_symbols_find(symbols, 0x1290).function, "freed");

	kernel_symbols_add(symbols, 0x1200, 0x1000, "second");
	assert_string_equal(kernel_symbols_find(symbols, 0x1110).function, "first");
	assert_string_equal(kernel_symbols_find(symbols, 0x1290).function, "second");
	assert_string_equal(kernel_symbols_find(symbols, 0x1410).function, "program");
	kernel_symbols_destroy(symbols);
}

struct two_ways {
	struct kernel_symbols *asked, *listed;
	size_t seen, compared;
};

static void compare_ways(void *context, const struct kernel_symbol *symbol)
{
	struct two_ways *ways = context;
	// What follows _etext is freed once the kernel has started.
	if (!symbol->address || symbol->is_generated || strstr(symbol->name, "_etext"))
		ways->seen = SIZE_MAX;
	if (ways->seen == SIZE_MAX || ways->seen++ % 97)
		return;
	struct kernel_location asked = kernel_symbols_find(ways->asked, symbol->address),
			       listed = kernel_symbols_find(ways->listed, symbol->address);
	assert_string_equal(asked.function, listed.function);
	assert_string_equal(asked.part, listed.part);
	assert_int_equal(asked.offset, listed.offset);
	ways->compared++;
}

TEST(kernel_gives_the_names_that_it_lists)
{
	struct kernel_lookup *lookup = kernel_lookup_create();
	if (!lookup)
		skip();
	assert_false(kernel_lookup_find(lookup, 1, &(struct kernel_function){ 0 }));
	kernel_lookup_destroy(lookup);

	struct two_ways ways = { .asked = kernel_symbols_create(),
				 .listed = kernel_symbols_create() };
	// An address without a name makes it read the list.
	assert_null(kernel_symbols_find(ways.listed, 1).function);
	kernel_symbols_each(compare_ways, &ways);
	kernel_symbols_destroy(ways.asked);
	kernel_symbols_destroy(ways.listed);
	assert_true(ways.compared > 100);
}

RUN_TESTS(CASE(kernel_gives_the_names_that_it_lists),
	  CASE(trampoline_that_claims_a_page_hides_no_neighbour), CASE(cxx_and_rust_are_demangled),
	  CASE(versions_go_and_other_names_stay),
	  CASE(name_that_doubles_at_every_step_stays_mangled), CASE(program_name_is_not_cut),
	  CASE(rust_names_have_their_own_letters), CASE(rust_escapes_that_are_no_letters_stay),
	  CASE(every_tier_of_v8_gives_one_function))
