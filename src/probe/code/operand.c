#include "probe/code/operand.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "probe/code/arch.h"
#include "probe/spec/parser.h"
#include "unwind/registers.h"

#define ARGUMENT_SIZE_LIMIT 4096

#define GAP_UNKNOWN_FORM "is written in a form that is not known here"
#define GAP_LABEL \
	"is a constant that the compiler has put under a label which the file does not keep"
#define GAP_VARIABLE "is in a variable that has no one symbol; install the file's debug file"

// The state while one operand is read.
struct reader {
	const char *at;
	const struct operand_context *context;
	bool has_sigils; // registers begin with % and constants with $, as in AT&T's syntax
	struct operand *operand;
	uint64_t sum;
	bool is_constant, has_symbol, has_register;
	bool is_negative; // the next number
	bool awaits_scale, awaits_shift; // the next number is the index's factor, or its logarithm
	unsigned commas;
};

static const char *read_number(struct reader *reader)
{
	char *end;
	uint64_t number = strtoull(reader->at, &end, 0);
	reader->at = end;
	if (reader->awaits_shift && number <= 4)
		reader->operand->scale = (uint8_t)number;
	else if (reader->awaits_scale && number <= 8 && __builtin_popcountll(number) == 1)
		reader->operand->scale = (uint8_t)__builtin_ctzll(number);
	else if (reader->awaits_shift || reader->awaits_scale)
		return GAP_UNKNOWN_FORM;
	else
		reader->sum += reader->is_negative ? -number : number;
	reader->is_negative = reader->awaits_scale = reader->awaits_shift = false;
	return NULL;
}

static const char *add_register(struct reader *reader, struct named_register found)
{
	struct operand *operand = reader->operand;
	bool is_index = reader->commas || *reader->at == '*' || operand->base != NO_REGISTER;
	reader->has_register = true;
	if (found.kind == NAMED_FLOAT)
		return GAP_FLOAT;
	if (found.kind == NAMED_THREAD_POINTER)
		operand->is_thread_local = operand->is_in_memory = true;
	if (found.kind != NAMED_INTEGER)
		return NULL;
	if (reader->is_negative || (is_index && operand->index != NO_REGISTER) ||
	    (!is_index && operand->is_in_memory && found.bits != 64))
		return GAP_UNKNOWN_FORM;
	if (is_index) {
		operand->index = found.number;
		operand->index_bits = found.bits;
	} else {
		operand->base = found.number;
		operand->shift = found.shift;
	}
	return NULL;
}

static const char *add_symbol(struct reader *reader, char *name)
{
	// Of the relocations that may follow a name, this one asks for what find_variable() gives.
	char *relocation = name;
	strsep(&relocation, "@");
	uint64_t address;
	if ((relocation && strcasecmp(relocation, "tpoff") != 0) || reader->has_symbol ||
	    reader->is_negative)
		return GAP_UNKNOWN_FORM;
	if (strncmp(name, ".L", 2) == 0)
		return GAP_LABEL;
	if (!reader->context->find_variable(reader->context->context, name, &address))
		return GAP_VARIABLE;
	reader->sum += address;
	reader->has_symbol = true;
	return NULL;
}

static const char *read_name(struct reader *reader)
{
	bool has_sigil = *reader->at == '%';
	size_t length = strspn(reader->at += has_sigil, LETTERS DIGITS ".@");
	OWNED(free) char *name = string_format("%.*s", (int)length, reader->at);
	reader->at += length;

	struct named_register found;
	if (has_sigil == reader->has_sigils && arch_find_register(name, &found))
		return add_register(reader, found);
	if (has_sigil)
		return GAP_UNKNOWN_FORM;
	if (strncmp(reader->at, " PTR ", strlen(" PTR ")) == 0) {
		reader->at += strlen(" PTR ");
		reader->operand->is_in_memory = true;
	} else if (reader->commas > 1 && (!strcmp(name, "lsl") || !strcmp(name, "uxtw") ||
					  !strcmp(name, "sxtw") || !strcmp(name, "sxtx"))) {
		reader->operand->is_index_signed = name[0] == 's';
		reader->awaits_shift = true;
	} else {
		return add_symbol(reader, name);
	}
	return NULL;
}

static const char *read_token(struct reader *reader)
{
	char first = *reader->at;
	if (isdigit((unsigned char)first))
		return read_number(reader);
	if (first != '$' && strchr(LETTERS "%.", first))
		return read_name(reader);

	reader->at++;
	reader->is_constant |= first == '$';
	reader->is_negative |= first == '-';
	reader->operand->is_in_memory |= first == '(' || first == '[';
	reader->commas += first == ',';
	reader->awaits_scale |= first == '*' || (first == ',' && reader->commas == 2);
	// A colon follows a segment, and otherwise begins a relocation such as :lo12:.
	return strchr("$#+-*,()[] ", first) || (first == ':' && reader->operand->is_thread_local)
		       ? NULL
		       : GAP_UNKNOWN_FORM;
}

// A float that is written out, as in 2.5e+0.
static bool read_float(const char *text, struct usdt_argument *argument)
{
	char *end;
	double wide = strtod(text, &end);
	float narrow = (float)wide;
	if (!argument->is_float || *end || !strchr(text, '.'))
		return false;
	if (argument->size == sizeof(narrow))
		memcpy(&argument->operand.number, &narrow, sizeof(narrow));
	else
		memcpy(&argument->operand.number, &wide, sizeof(wide));
	return true;
}

static const char *read_operand(struct reader *reader, struct usdt_argument *argument)
{
	struct operand *operand = reader->operand = &argument->operand;
	if (!*reader->at)
		return GAP_UNKNOWN_FORM;
	if (read_float(reader->at, argument))
		return NULL;
	while (*reader->at) {
		const char *gap = read_token(reader);
		if (gap)
			return gap;
	}
	operand->is_in_memory |=
		reader->has_sigils && !reader->is_constant && !reader->has_register;
	// counter(%rip) means the variable itself, wherever the file is loaded.
	if (operand->base == REGISTER_PC && !reader->has_symbol)
		return GAP_UNKNOWN_FORM;
	if (operand->base == REGISTER_PC)
		reader->sum -= reader->context->address;
	operand->number = (int64_t)reader->sum;
	// Whether a bare name is a variable or its address cannot be told.
	bool is_bare = reader->has_symbol && !reader->is_constant;
	return !operand->is_in_memory && (is_bare || operand->index != NO_REGISTER)
		       ? GAP_UNKNOWN_FORM
		       : NULL;
}

static struct usdt_argument read_argument(const char *text, bool has_sigils,
					  const struct operand_context *context)
{
	struct usdt_argument argument = { .size = sizeof(long),
					  .is_signed = true,
					  .operand = { .base = NO_REGISTER,
						       .index = NO_REGISTER } };
	// The oldest notes give no sizes.
	char *end;
	unsigned long size = strtoul(text + (*text == '-'), &end, 10);
	if (size && size <= ARGUMENT_SIZE_LIMIT && end[*end == 'f'] == '@') {
		argument.size = (uint32_t)size;
		argument.is_float = *end == 'f';
		argument.is_signed = *text == '-' && !argument.is_float;
		text = strchr(end, '@') + 1;
	}

	struct reader reader = { .at = text, .context = context, .has_sigils = has_sigils };
	struct operand *operand = &argument.operand;
	argument.gap = read_operand(&reader, &argument);
	operand->is_signed = argument.is_signed;
	operand->size = (uint8_t)argument.size;
	if (!usdt_argument_is_word(&argument)) {
		if (!operand->is_in_memory && !argument.gap)
			argument.gap = "is in several registers, of which the note names one";
		operand->is_in_memory = false;
		operand->size = sizeof(uint64_t);
	}
	if (argument.gap)
		*operand = (struct operand){ 0 };
	return argument;
}

// A space ends an argument, unless it is in brackets or beside the word PTR.
static size_t argument_length(const char *text)
{
	size_t length = 0;
	for (int depth = 0; text[length] && (depth > 0 || text[length] != ' ');) {
		depth += !!strchr("([", text[length]) - !!strchr(")]", text[length]);
		length++;
		if (strncmp(text + length, " PTR ", strlen(" PTR ")) == 0)
			length += strlen(" PTR ");
	}
	return length;
}

struct usdt_argument_array operands_read(const char *text, const struct operand_context *context)
{
	struct usdt_argument_array arguments = { 0 };
	bool has_sigils = strpbrk(text, "%$");
	while (*(text += strspn(text, " ")) && arguments.count < USDT_ARGUMENT_LIMIT) {
		OWNED(free) char *one = string_format("%.*s", (int)argument_length(text), text);
		array_push(&arguments, read_argument(one, has_sigils, context));
		text += strlen(one);
	}
	return arguments;
}
