#include "unit.h"

#include "base/text.h"
#include "display.h"

#define ACUTE "\u0301"

TEST(columns_are_padded_by_cells)
{
	assert_text(display_column("abc", 6), "abc   ");
	assert_text(display_column("éé", 6), "éé    ");
	assert_text(display_column("漢字", 6), "漢字  ");
	assert_text(display_column("e" ACUTE "😀", 6), "e" ACUTE "😀   ");
	assert_text(display_column("\xff", 6), "\\xff  ");
}

TEST(shortening_splits_no_character_from_its_marks)
{
	assert_text(display_shortened("abcdefgh", 8), "abcdefgh");
	assert_text(display_shortened("abcdefgh", 6), "ab…fgh");
	assert_text(display_column("一二三四五", 6), "一…五 ");
	assert_text(display_shortened("ae" ACUTE "cde" ACUTE "fg", 5), "ae" ACUTE "…fg");
}

TEST(a_method_is_the_last_of_its_name_to_go)
{
	const char *typed = "java.lang.String com.example.shop.Cart.total(int, java.util.List)";
	assert_text(display_function(typed, 70), typed);
	assert_text(display_function(typed, 60), "com.example.shop.Cart.total");
	const char *names[] = { typed, "com.example.shop.Cart.total" };
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		assert_text(display_function(names[i], 26), "…example.shop.Cart.total");
		assert_text(display_function(names[i], 11), "…Cart.total");
		assert_text(display_function(names[i], 10), "total");
		assert_text(display_function(names[i], 4), "t…al");
	}
	assert_text(display_function("void com.example.Cart.<init>()", 14), "…Cart.<init>");
	assert_text(display_function("com.example.Cart$$Lambda/0x00007f0c.apply", 14), "apply");
	assert_text(display_function("com.example.漢字$1.größe", 13), "…漢字$1.größe");
}

TEST(other_functions_lose_their_middle)
{
	assert_text(display_function("parse_the_header.cold", 11), "parse….cold");
	assert_text(display_function("shop::Cart<A.B>::total", 11), "shop:…total");
	assert_text(display_function("net/http.(*conn).serve", 11), "net/h…serve");
	assert_text(display_function("(anonymous) App.js:3", 11), "(anon….js:3");
}

TEST(any_text_fills_its_column_and_is_short_in_bytes)
{
	static const char *const pieces[] = { ACUTE, "a", "é", "漢", "😀", "\xe2\x82", "\n" };
	uint64_t seed = 1;
	for (int round = 0; round < 2000; round++) {
		char text[1024] = "", *end = text;
		uint64_t kinds = 1 + random_below(&seed, COUNT_OF(pieces));
		for (uint64_t i = random_below(&seed, 250); i-- > 0;)
			end = stpcpy(end, pieces[random_below(&seed, kinds)]);
		unsigned width = 1 + (unsigned)random_below(&seed, 30);

		OWNED(free) char *shortened = display_shortened(text, width);
		assert_in_range(strlen(shortened), 0, 12 * width);
		OWNED(free) char *column = display_column(text, width);
		assert_text(text_printable(column), column);
		// Marks that follow the ellipsis join it.
		assert_in_range(display_length(column), width - 1, width);
	}
}

RUN_TESTS(CASE(columns_are_padded_by_cells), CASE(a_method_is_the_last_of_its_name_to_go),
	  CASE(other_functions_lose_their_middle),
	  CASE(shortening_splits_no_character_from_its_marks),
	  CASE(any_text_fills_its_column_and_is_short_in_bytes))
