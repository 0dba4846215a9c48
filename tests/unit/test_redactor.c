#include "unit.h"

#include "model/redactor.h"

// Arguments are separated by |, and # stands for what is hidden.
static char *redacted(struct redactor *redactor, const char *line)
{
	OWNED(free) char *copy = string_copy(line);
	OWNED_ARRAY struct string_array words = { 0 };
	for (char *word, *rest = copy; (word = strsep(&rest, "|"));)
		array_push(&words, word);
	CLEANUP(strings_free)
	struct string_array safe = redact_arguments(redactor, words.items, words.count);
	char *result = NULL;
	array_each(word, safe)
		string_append(&result, "%s%s", result ? "|" : "", *word);
	for (char *at; result && (at = strstr(result, "[redacted]")); *at = '#')
		memmove(at + 1, at + 10, strlen(at + 10) + 1);
	return result;
}

static void check(const char *line, const char *expected)
{
	OWNED(redactor_destroy) struct redactor *redactor = redactor_create();
	assert_text(redacted(redactor, line), expected ?: line);
}

TEST(values_of_secret_names)
{
	check("x|--token=abc|--api-key|a b|-v", "x|--token=#|--api-key|#|-v");
	check("make|PGPASSWORD=a b;c|SECRET_KEY_BASE=z|all",
	      "make|PGPASSWORD=#|SECRET_KEY_BASE=#|all");
	check("cc|-DKEY=1|-D|authToken=2|-DDB_PASS:STRING=3",
	      "cc|-DKEY=#|-D|authToken=#|-DDB_PASS:STRING=#");
	check("x|--build-arg=NPM_TOKEN=abc|//host/:_authToken=d",
	      "x|--build-arg=NPM_TOKEN=#|//host/:_authToken=#");
	check("curl|-H|Authorization: Basic abc|-u|me:pw", "curl|-H|Authorization: #|-u|me:#");
	check("x|{\"password\": \"a b\" }", "x|{\"password\": # }");
}

TEST(other_spellings)
{
	check("x|--build-arg=DB_PASSWORD=a b&c|--header=Cookie: a=b; c=d|/password:e",
	      "x|--build-arg=DB_PASSWORD=#|--header=Cookie: #|/password:#");
	check("curl|-su|me:pw|-ume:pw|/a/https:/me:pw@host",
	      "curl|-su|me:#|-ume:#|/a/https:/#@host");
	check("set|aws_secret_access_key|a|//host/:_authToken|b",
	      "set|aws_secret_access_key|#|//host/:_authToken|#");
	check("sh|-c|x --token \\\n\tabc -u  me:pw y", "sh|-c|x --token \\\n\t# -u  me:# y");
}

TEST(scripts_keep_their_other_words)
{
	check("sh|-c|TOKEN=abc make; x --password 'a b' y", "sh|-c|TOKEN=# make; x --password # y");
	check("sh|-ec|x -H \"X-Api-Key: a b\" y", "sh|-ec|x -H \"X-Api-Key: #\" y");
	check("sh|-c|x KEY=\"a\\\" b\" y -u me:pw z", "sh|-c|x KEY=# y -u me:# z");
	check("sh|-c|x \"{\\\"password\\\": \\\"a\\\"}\"; y",
	      "sh|-c|x \"{\\\"password\\\": #}\"; y");
	assert_text(redact_title("sh -c $'x; TOKEN=\\'a b\\' y' '--key=c d' e"),
		    "sh -c $'x; TOKEN=[redacted] y' '--key=[redacted]' e");
}

TEST(credentials_in_urls_and_known_tokens)
{
	check("git|https://me:p@ss@host/a@b|https://abc@host|redis://:pw@host",
	      "git|https://#@host/a@b|https://#@host|redis://#@host");
	check("curl|https://host/?a=1&token=abc&b=2", "curl|https://host/?a=1&token=#&b=2");
	check("x|ghp_"
	      "0123456789abcdefABCDEF",
	      "x|#");
}

TEST(names_of_files_stay)
{
	check("cc|-c|token.c|-o|keys/key.o|-Isrc/key=x|-DKEYBOARD=1|tokenizer=2", NULL);
	check("cc|-DHAVE_AUTH|src/parser.c|-lsecret|libutil.a|--key|certs/server.pem|gen_key|out",
	      NULL);
	check("sh|-c|cc -DHAVE_AUTH parser.c --key=server.pem", NULL);
	check("x|--key-file|id.pem|--password-stdin|in|--no-auth|build|PWD=/a", NULL);
	check("docker|-u|1000:1000|ssh://git@host/x|token::parse|key.c:12", NULL);
	check("x|--token|--verbose|npm_config_registry_mirror", NULL);
}

TEST(a_known_value_is_hidden_anywhere)
{
	OWNED(redactor_destroy) struct redactor *redactor = redactor_create();
	assert_text(redacted(redactor, "x|hunter2hunter2|--token=hunter2hunter2|--auth=true"),
		    "x|#|--token=#|--auth=#");
	assert_text(redacted(redactor, "y|-phunter2hunter2|true"), "y|-p#|true");
}

TEST(patterns_and_json)
{
	OWNED(redactor_destroy) struct redactor *redactor = redactor_create();
	assert_null(redactor_add_pattern(redactor, "acme-[0-9]+|z*"));
	assert_text(redacted(redactor, "acme-1,acme-22|acme"), "#,#|acme");
	assert_text(
		redact_json(
			redactor,
			"{\"key\":18446744073709551615,\"argv\":[\"--token\",\"a\\\"\"],\"password\":\"b\"}"),
		"{\"key\":18446744073709551615,\"argv\":[\"--token\",\"[redacted]\"],\"password\":\"[redacted]\"}");
	OWNED(ember_error_destroy) struct ember_error *error = redactor_add_pattern(redactor, "(");
	assert_non_null(strstr(ember_error_message(error), "not an extended regular expression"));
}

// Under the sanitizers, this shows that no rule reads past the end.
TEST(random_text)
{
	static const char *const parts[] = {
		"token",  "--key",	   "=", ":",  " ", "'", "\"", "\\", "://", "@", "-u",
		"Bearer", "Authorization", "|", "-c", "a"
	};
	unsigned seed = 1;
	for (int round = 0; round < 20000; round++) {
		OWNED(redactor_destroy) struct redactor *redactor = redactor_create();
		OWNED(free) char *line = NULL;
		for (int i = 0; i <= round % 8; i++)
			string_append(&line, "%s",
				      parts[(unsigned)rand_r(&seed) % COUNT_OF(parts)]);
		string_append(&line, "%s", round % 2 ? "|--password|QQQ" : "");
		OWNED(free) char *result = redacted(redactor, line);
		assert_null(strchr(result, 'Q'));
	}
}

RUN_TESTS(CASE(values_of_secret_names), CASE(other_spellings), CASE(scripts_keep_their_other_words),
	  CASE(credentials_in_urls_and_known_tokens), CASE(names_of_files_stay),
	  CASE(a_known_value_is_hidden_anywhere), CASE(patterns_and_json), CASE(random_text))
