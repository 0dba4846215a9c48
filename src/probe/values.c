#include "probe/values.h"

#include <fcntl.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/errno_names.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "probe/constants.h"
#include "probe/socket_address.h"
#include "probe/types/go_types.h"

#define CUT_MARK "..."

void values_read(const struct call_record *record, struct call_values *ret)
{
	*ret = (struct call_values){ 0 };
	for (uint32_t at = 0; at + sizeof(struct fetched) <= record->size;) {
		const struct fetched *fetched = (const struct fetched *)(record->data + at);
		at += fetched_span(fetched->size);
		if (at <= record->size && fetched->fetch < FETCH_LIMIT)
			ret->fetched[fetched->fetch] = fetched;
	}
}

const void *values_bytes(const struct call_values *values, int fetch, size_t *ret_size)
{
	const struct fetched *fetched = fetch == NO_FETCH ? NULL : values->fetched[fetch];
	fetched = fetched && fetched->status <= FETCH_CUT ? fetched : NULL;
	*ret_size = fetched ? fetched->size : 0;
	return fetched ? fetched + 1 : NULL;
}

static bool has_status(const struct call_values *values, int fetch, enum fetch_status status)
{
	return fetch != NO_FETCH && values->fetched[fetch] &&
	       values->fetched[fetch]->status == status;
}

static bool is_cut(const struct call_values *values, int fetch)
{
	return has_status(values, fetch, FETCH_CUT);
}

struct printer {
	FILE *out;
	bool as_json;
	const struct call_values *values;
	const struct shown_item *item;
	const uint8_t *bytes; // of the item
};

static void put(const struct printer *printer, const char *as_json, const char *as_text)
{
	fputs_unlocked(printer->as_json ? as_json : as_text, printer->out);
}

static void put_unknown(const struct printer *printer)
{
	put(printer, "null", "?");
}

static void put_name(const struct printer *printer, const char *name)
{
	if (printer->as_json) {
		json_write_text(name, printer->out);
	} else {
		OWNED(free) char *printable = text_printable(name);
		fputs_unlocked(printable, printer->out);
	}
}

static void put_text(const struct printer *printer, const void *bytes, size_t size, bool was_cut)
{
	OWNED(free)
	char *text = printer->as_json ? text_of_bytes(bytes, size) : text_c_string(bytes, size);
	if (was_cut)
		string_append(&text, CUT_MARK);
	if (printer->as_json)
		json_write_text(text, printer->out);
	else
		fputs_unlocked(text, printer->out);
}

static void put_fetched_text(const struct printer *printer, int fetch)
{
	size_t size;
	const void *bytes = values_bytes(printer->values, fetch, &size);
	if (bytes)
		put_text(printer, bytes, size, is_cut(printer->values, fetch));
	else
		put(printer, "null", has_status(printer->values, fetch, FETCH_NULL) ? "NULL" : "?");
}

static const char *enumerator_name(struct type *type, uint64_t word, uint64_t mask)
{
	array_each(enumerator, type_load(type)->enumerators)
		if ((enumerator->value & mask) == word)
			return enumerator->name;
	return NULL;
}

// For the types that hold an errno as it is, and not negated.
static bool is_errno_type(const struct type *type)
{
	return !strcmp(type->name, "syscall.Errno") || !strcmp(type->name, "error_t") ||
	       !strcmp(type->name, "errno_t");
}

// Only the low `bits` of `word` count.
static void put_word(const struct printer *printer, struct type *type, uint64_t word, uint32_t bits)
{
	const struct shown_item *item = printer->item;
	FILE *out = printer->out;
	char format = item->format;
	uint64_t mask = UINT64_MAX >> (64 - bits);
	word &= mask;
	int64_t extended = (int64_t)(word << (64 - bits)) >> (64 - bits);
	bool is_signed = format == 'd' || (type->is_signed && format != 'u');
	bool is_address = format == '*' || (type->kind == TYPE_POINTER && !item->is_number);
	const char *name = type->kind == TYPE_ENUM && !item->is_number
				   ? enumerator_name(type, word, mask)
				   : NULL;
	const char *error = !printer->as_json && item->may_be_errno && (is_signed || is_address) &&
					    extended < 0 && extended >= -LARGEST_ERRNO
				    ? errno_name((int)-extended)
				    : NULL;
	if (!printer->as_json && !item->is_number && word <= LARGEST_ERRNO && is_errno_type(type))
		error = errno_name((int)word);
	if (!printer->as_json && item->constants && constants_write(item->constants, word, out))
		return;

	if (error)
		fprintf(out, "%" PRId64 " (%s)", extended, error);
	else if (name)
		put_name(printer, name);
	else if (type->kind == TYPE_BOOLEAN && !item->is_number)
		fputs_unlocked(word ? "true" : "false", out);
	else if (is_address)
		fprintf(out, printer->as_json ? "\"0x%" PRIx64 "\"" : "0x%" PRIx64, word);
	else if (!printer->as_json && item->constants && !word)
		fputc_unlocked('0', out);
	else if (!printer->as_json && (format == 'x' || format == 'o'))
		fprintf(out, format == 'x' ? "0x%" PRIx64 : "%#" PRIo64, word);
	else if (!printer->as_json && format == 'f' && extended == AT_FDCWD)
		fputs_unlocked("AT_FDCWD", out);
	else if (is_signed)
		fprintf(out, "%" PRId64, extended);
	else
		fprintf(out, "%" PRIu64, word);
}

// With the fewest digits that give the same number back.
static void put_float(const struct printer *printer, const uint8_t *bytes, size_t size)
{
	float single;
	double number;
	long double extended;
	if (size == sizeof(single))
		number = *(float *)memcpy(&single, bytes, size);
	else if (size == sizeof(extended))
		number = (double)*(long double *)memcpy(&extended, bytes, size);
	else
		memcpy(&number, bytes, sizeof(number));

	char text[32];
	for (int digits = FLT_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, number);
		if (size == sizeof(single) ? strtof(text, NULL) == single
					   : strtod(text, NULL) == number)
			break;
	}
	// JSON has no such numbers.
	if (isfinite(number))
		fputs_unlocked(text, printer->out);
	else
		put_name(printer, text);
}

static void put_wide_integer(const struct printer *printer, const uint8_t *bytes, size_t size)
{
	put(printer, "\"0x", "0x");
	while (size--)
		fprintf(printer->out, "%02x", bytes[size]);
	put(printer, "\"", "");
}

static bool is_missing(const struct printer *printer, uint64_t offset, uint64_t size)
{
	for (uint64_t byte = offset;
	     byte < offset + size && byte < 8 * sizeof(printer->item->missing); byte++)
		if (printer->item->missing >> byte & 1)
			return true;
	return false;
}

static void put_scalar(const struct printer *printer, struct type *type, uint64_t bit_offset,
		       uint32_t bit_size)
{
	const uint8_t *bytes = printer->bytes + bit_offset / 8;
	uint32_t bits = bit_size ?: 8 * (uint32_t)type->size;
	size_t size = (bit_offset % 8 + bits + 7) / 8;
	if (is_missing(printer, bit_offset / 8, size))
		return put_unknown(printer);
	array_each(text, printer->item->texts)
		if (text->offset == bit_offset / 8 && type->kind == TYPE_POINTER &&
		    !has_status(printer->values, text->fetch, FETCH_UNREADABLE))
			return put_fetched_text(printer, text->fetch);

	if (type_is_word(type)) {
		unsigned __int128 word = 0;
		memcpy(&word, bytes, size);
		put_word(printer, type, (uint64_t)(word >> bit_offset % 8), bits);
	} else if (type->kind == TYPE_FLOAT &&
		   (size == sizeof(float) || size == sizeof(double) || type->is_long_double)) {
		put_float(printer, bytes, size);
	} else {
		put_wide_integer(printer, bytes, size);
	}
}

static const char *interface_type_name(const struct printer *printer, uint64_t offset)
{
	array_each(interface, printer->item->interfaces) {
		size_t size;
		const void *part = values_bytes(printer->values, interface->fetch, &size);
		if (interface->offset == offset && size == sizeof(struct go_type_part))
			return go_types_name(printer->item->go_types, part);
	}
	return NULL;
}

// As text: nil, or TYPE(POINTER). Returns false if it is neither.
static bool put_interface(const struct printer *printer, const struct type *type, uint64_t offset)
{
	uint64_t words[2];
	if (type->size != sizeof(words) || is_missing(printer, offset, sizeof(words[0])))
		return false;
	memcpy(words, printer->bytes + offset, sizeof(words));
	const char *name = words[0] ? interface_type_name(printer, offset) : "nil";
	if (name)
		put_name(printer, name);
	if (name && words[0] && !is_missing(printer, offset, sizeof(words)))
		fprintf(printer->out, "(0x%" PRIx64 ")", words[1]);
	return name;
}

static void put_go_type(const struct printer *printer, bool is_nil)
{
	const char *name = is_nil ? "nil" : interface_type_name(printer, 0);
	if (name)
		put_name(printer, name);
	else
		put_unknown(printer);
}

static void put_interface_member(const struct printer *printer, uint64_t offset)
{
	const char *name = interface_type_name(printer, offset);
	fputs_unlocked(",\"type\":", printer->out);
	if (name)
		put_name(printer, name);
	else
		put_unknown(printer);
}

// NOLINTBEGIN(misc-no-recursion): type_scalars() has found the type sound, and not too deep.
static void put_value(const struct printer *printer, struct type *type, uint64_t bit_offset,
		      uint32_t bit_size);

// The members of an anonymous member or a base class stand among the others. `names` is the array
// of those so far; one that comes again is numbered.
static void put_members(const struct printer *printer, struct type *type, uint64_t bit_offset,
			struct text_array *names)
{
	array_each(member, type_load(type)->members) {
		if (!member->name) {
			put_members(printer, member->type, bit_offset + member->bit_offset, names);
			continue;
		}
		unsigned count = 1;
		array_each(name, *names)
			count += strcmp(*name, member->name) == 0;
		OWNED(free)
		char *numbered = count > 1 ? string_format("%s#%u", member->name, count) : NULL;
		put(printer, names->count ? "," : "", names->count ? ", " : "");
		array_push(names, member->name);
		put_name(printer, numbered ?: member->name);
		put(printer, ":", "=");
		put_value(printer, member->type, bit_offset + member->bit_offset, member->bit_size);
	}
}

static void put_value(const struct printer *printer, struct type *type, uint64_t bit_offset,
		      uint32_t bit_size)
{
	const char *bytes = (const char *)printer->bytes + bit_offset / 8;
	bool is_text =
		printer->item->format == 's' || (type_is_text(type) && !printer->item->is_number);
	if (type->is_go_interface && !printer->as_json &&
	    put_interface(printer, type, bit_offset / 8))
		return;
	if (type_is_record(type)) {
		OWNED_ARRAY struct text_array names = { 0 };
		put(printer, "{", "{");
		put_members(printer, type, bit_offset, &names);
		if (type->is_go_interface && printer->as_json && names.count)
			put_interface_member(printer, bit_offset / 8);
		put(printer, "}", "}");
	} else if (type->kind != TYPE_ARRAY) {
		put_scalar(printer, type, bit_offset, bit_size);
	} else if (is_text && !is_missing(printer, bit_offset / 8, type->size)) {
		put_text(printer, bytes, strnlen(bytes, type->size), false);
	} else {
		put(printer, "[", "[");
		for (uint64_t i = 0; i < type->count; i++) {
			put(printer, i ? "," : "", i ? ", " : "");
			put_value(printer, type->target, bit_offset + 8 * i * type->target->size,
				  0);
		}
		put(printer, "]", "]");
	}
}
// NOLINTEND(misc-no-recursion)

// Returns false, and writes nothing, if the fetch gave no address.
static bool put_address(const struct printer *printer, int fetch)
{
	size_t size;
	const void *bytes = values_bytes(printer->values, fetch, &size);
	OWNED(free) char *text = socket_address_text(bytes, size);
	if (text)
		put_name(printer, text);
	return text;
}

static void put_items(const struct probe *probe, struct printer *printer)
{
	array_each(item, probe->items) {
		put(printer, item == probe->items.items ? "\"" : ",\"",
		    item == probe->items.items ? "" : " ");
		fputs_unlocked(item->key, printer->out);
		put(printer, "\":", "=");

		size_t size;
		printer->item = item;
		printer->bytes = values_bytes(printer->values, item->fetch, &size);
		if (item->form == SHOWN_ADDRESS
			    ? put_address(printer, item->fetch)
			    : !printer->as_json && put_address(printer, item->address_fetch))
			continue;
		if (item->form == SHOWN_TEXT)
			put_fetched_text(printer, item->fetch);
		else if (printer->bytes && item->form == SHOWN_WORD && size == sizeof(uint64_t))
			put_word(printer, item->type, *(const uint64_t *)printer->bytes,
				 item->bits);
		else if (printer->bytes && item->form == SHOWN_GO_TYPE && size == sizeof(uint64_t))
			put_go_type(printer, !*(const uint64_t *)printer->bytes);
		else if (printer->bytes && item->form == SHOWN_BYTES && size == item->type->size)
			put_value(printer, item->type, 0, 0);
		else
			put_unknown(printer);

		if (printer->as_json && item->address_fetch != NO_FETCH) {
			fprintf(printer->out, ",\"%s/a\":", item->key);
			if (!put_address(printer, item->address_fetch))
				put_unknown(printer);
		}
	}
}

void values_write_json(const struct probe *probe, const struct call_values *values, FILE *out)
{
	fputc_unlocked('{', out);
	put_items(probe, &(struct printer){ .out = out, .as_json = true, .values = values });
	fputc_unlocked('}', out);
}

void values_write_cut(const struct probe *probe, const struct call_values *values,
		      const char *before, FILE *out)
{
	bool is_first = true;
	array_each(item, probe->items) {
		bool was_cut = is_cut(values, item->fetch);
		array_each(text, item->texts)
			was_cut |= is_cut(values, text->fetch);
		if (was_cut)
			fprintf(out, "%s%s\"%s\"", is_first ? before : "", is_first ? "[" : ",",
				item->key);
		is_first &= !was_cut;
	}
	if (!is_first)
		fputc_unlocked(']', out);
}

void values_write_text(const struct probe *probe, const struct call_values *values, FILE *out)
{
	put_items(probe, &(struct printer){ .out = out, .values = values });
}
