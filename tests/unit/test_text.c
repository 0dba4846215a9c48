#include "unit.h"

#include "base/json.h"
#include "base/shell.h"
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
	assert_text(
		shell_command((char *[]){ "cc", "-DX=1", "", "a b", "it's\n" }, 5, SHELL_ONE_LINE),
		"cc -DX=1 '' 'a b' $'it\\'s\\x0a'");
}

TEST(a_first_word_is_never_syntax)
{
	assert_text(shell_command((char *[]){ "a=b", "a=b", "=ls", "=" }, 4, SHELL_ONE_LINE),
		    "'a=b' a=b '=ls' =");
	assert_text(shell_command((char *[]){ "time", "if", "it's\n\xe9" }, 3, SHELL_PORTABLE),
		    "'time' if 'it'\\''s\n'\"$(printf '\\351')\"");
}

TEST(only_what_could_have_been_escaped_is_restored)
{
	assert_text(text_original("caf\\xe9 a\\x2db \\xf"), "caf\xe9 a\\x2db \\xf");
	assert_text(text_original("caf\\xc3\\xa9"), "caf\\xc3\\xa9");
}

static void assert_comes_back(const char *bytes, enum shell_style style, const char *program)
{
	char echoed[32] = "";
	OWNED(free) char *word = shell_word(bytes, style);
	OWNED(free) char *script = string_format("printf %%s %s", word);
	OWNED(free) char *command = string_format("%s -c \"$SCRIPT\"", program);
	setenv("SCRIPT", script, true);
	FILE *shell = popen(command, "r");
	assert_int_equal(fread(echoed, 1, sizeof(echoed), shell), strlen(bytes));
	assert_int_equal(pclose(shell), 0);
	assert_string_equal(echoed, bytes);
}

TEST(any_bytes_come_back_from_the_shell_and_are_valid_for_json)
{
	uint64_t seed = 1;
	for (int round = 0; round < 60; round++) {
		char bytes[24] = "";
		for (uint64_t i = random_below(&seed, sizeof(bytes)); i-- > 0;)
			bytes[i] = (char)(round % 2 ? 32 + random_below(&seed, 95)
						    : 1 + random_below(&seed, 255));

		OWNED(free) char *valid = text_valid(bytes);
		OWNED(json_decref) json_t *string = json_string(valid);
		assert_non_null(string);

		assert_comes_back(bytes, SHELL_ONE_LINE, "bash");
		assert_comes_back(bytes, SHELL_PORTABLE, "sh");
	}
}

RUN_TESTS(CASE(only_invalid_bytes_are_escaped_for_storage), CASE(controls_are_escaped_for_display),
	  CASE(shell_words_are_as_plain_as_they_can_be), CASE(a_first_word_is_never_syntax),
	  CASE(only_what_could_have_been_escaped_is_restored),
	  CASE(any_bytes_come_back_from_the_shell_and_are_valid_for_json))
