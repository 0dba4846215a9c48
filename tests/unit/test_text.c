#include "unit.h"

#include "base/json.h"
#include "base/text.h"

TEST(only_invalid_bytes_are_escaped_for_storage)
{
	assert_text(text_valid("é€😀\n"), "é€😀\n");
	assert_text(text_valid("\xff\xc0\x80\xed\xa0\x80\xe2\x82"),
		    "\\xff\\xc0\\x80\\xed\\xa0\\x80\\xe2\\x82");
}

TEST(controls_are_escaped_for_display)
{
	assert_text(text_printable("a\033[2J\n\x7f\xc2\x9b é"), "a\\x1b[2J\\x0a\\x7f\\xc2\\x9b é");
}

TEST(shell_words_are_as_plain_as_they_can_be)
{
	assert_text(text_shell_command((char *[]){ "cc", "-DX=1", "", "a b", "it's\n" }, 5),
		    "cc -DX=1 '' 'a b' $'it\\'s\\x0a'");
}

TEST(any_bytes_come_back_from_the_shell_and_are_valid_for_json)
{
	uint64_t seed = 1;
	for (int round = 0; round < 60; round++) {
		char bytes[24] = "", echoed[sizeof(bytes)] = "";
		for (uint64_t i = random_below(&seed, sizeof(bytes)); i-- > 0;)
			bytes[i] = (char)(round % 2 ? 32 + random_below(&seed, 95)
						    : 1 + random_below(&seed, 255));

		OWNED(free) char *valid = text_valid(bytes);
		OWNED(json_decref) json_t *string = json_string(valid);
		assert_non_null(string);

		OWNED(free) char *word = text_shell_word(bytes);
		OWNED(free) char *script = string_format("printf %%s %s", word);
		setenv("SCRIPT", script, true);
		FILE *shell = popen("bash -c \"$SCRIPT\"", "r");
		assert_int_equal(fread(echoed, 1, sizeof(echoed), shell), strlen(bytes));
		assert_int_equal(pclose(shell), 0);
		assert_string_equal(echoed, bytes);
	}
}

RUN_TESTS(CASE(only_invalid_bytes_are_escaped_for_storage), CASE(controls_are_escaped_for_display),
	  CASE(shell_words_are_as_plain_as_they_can_be),
	  CASE(any_bytes_come_back_from_the_shell_and_are_valid_for_json))
