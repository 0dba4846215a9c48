#include "base/shell.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static bool can_be_bare(const char *word)
{
	static const char harmless[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				       "0123456789_-+=/.,:@%";
	// zsh replaces =ls with the path of ls.
	return *word && !word[strspn(word, harmless)] && (word[0] != '=' || !word[1]);
}

// Whether a bare word means something else at the start of a command, in any of the usual shells.
static bool is_syntax(const char *word)
{
	static const char *const reserved[] = {
		"case",	     "coproc", "do",	 "done",    "elif",	"else",	 "end",
		"esac",	     "fi",     "for",	 "foreach", "function", "if",	 "in",
		"nocorrect", "repeat", "select", "then",    "time",	"until", "while",
	};
	for (size_t i = 0; i < COUNT_OF(reserved); i++)
		if (strcmp(word, reserved[i]) == 0)
			return true;
	// No variable has a slash in its name.
	return word[strcspn(word, "/=")] == '=';
}

static void put_one_line(const char *word, FILE *out)
{
	OWNED(free) char *printable = text_printable(word);
	if (strcmp(printable, word) == 0 && !strchr(word, '\'')) {
		fprintf(out, "'%s'", word);
	} else {
		OWNED(free) char *escaped = text_escaped(word, "\\'");
		fprintf(out, "$'%s'", escaped);
	}
}

// The length of the character at `text` if it can stand between single quotes, or else 0. A newline
// has to, because $(...) drops those at its end.
static size_t quotable_length(const char *text)
{
	uint32_t code;
	size_t length = text_decode(text, &code);
	return code == '\n' || (code != '\'' && !text_is_control(code)) ? length : 0;
}

static void put_portable(const char *word, FILE *out)
{
	if (!*word)
		fputs("''", out);
	while (*word) {
		if (*word == '\'') {
			fputs("\\'", out);
			word++;
		} else if (quotable_length(word)) {
			const char *start = word;
			for (size_t length; (length = quotable_length(word));)
				word += length;
			fprintf(out, "'%.*s'", (int)(word - start), start);
		} else {
			fputs("\"$(printf '", out);
			for (; *word && *word != '\'' && !quotable_length(word); word++)
				fprintf(out, *word == '\t' ? "\\t" : "\\%03o",
					(unsigned char)*word);
			fputs("')\"", out);
		}
	}
}

static char *join(char *const *words, size_t count, enum shell_style style, bool is_command)
{
	char *line = NULL;
	size_t size;
	FILE *out = memory_stream(&line, &size);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? " " : "", out);
		if (can_be_bare(words[i]) && !(is_command && !i && is_syntax(words[i])))
			fputs(words[i], out);
		else if (style == SHELL_PORTABLE)
			put_portable(words[i], out);
		else
			put_one_line(words[i], out);
	}
	fclose(out);
	return line;
}

char *shell_word(const char *bytes, enum shell_style style)
{
	return join((char *const *)&bytes, 1, style, false);
}

char *shell_words(char *const *words, size_t count, enum shell_style style)
{
	return join(words, count, style, false);
}

char *shell_command(char *const *words, size_t count, enum shell_style style)
{
	return join(words, count, style, true);
}
