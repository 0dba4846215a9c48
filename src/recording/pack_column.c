#include "recording/pack_column.h"

#define MIXED_TYPES (VALUE_BLOB + 1)
// How many rows are looked at to choose a predictor.
#define TRIAL_ROWS 128

enum {
	FROM_NOTHING,
	FROM_ABOVE,
	FROM_COLUMNS, // and those after it
};

struct predictor {
	const int64_t *column; // or NULL
	const int64_t *owner_ids; // if the column is the owner's
	size_t owner_count;
	bool is_from_above;
	uint64_t above;
};

// Returns false if this column can have no such predictor.
static bool find_predictor(const struct interval *interval, const struct interval_table *table,
			   size_t index, unsigned code, struct predictor *ret)
{
	*ret = (struct predictor){ .is_from_above = code == FROM_ABOVE };
	if (code < FROM_COLUMNS)
		return true;
	size_t other = (code - FROM_COLUMNS) / 2;
	if ((code - FROM_COLUMNS) % 2 == 0) {
		ret->column = other < index ? table->columns.items[other].numbers.items : NULL;
		return other < index;
	}
	for (size_t i = 0; i < index; i++) {
		int position = table->schema->columns.items[i].references;
		if (position == NO_TABLE || &interval->tables.items[position] == table)
			continue;
		const struct interval_table *owner = &interval->tables.items[position];
		if (other >= owner->columns.count)
			return false;
		ret->column = owner->columns.items[other].numbers.items;
		ret->owner_ids = table->columns.items[i].numbers.items;
		ret->owner_count = owner->rows;
		return true;
	}
	return false;
}

static inline uint64_t predict(const struct predictor *predictor, size_t row)
{
	if (!predictor->column)
		return predictor->is_from_above ? predictor->above : 0;
	if (!predictor->owner_ids)
		return (uint64_t)predictor->column[row];
	uint64_t owner = (uint64_t)predictor->owner_ids[row] - 1;
	return owner < predictor->owner_count ? (uint64_t)predictor->column[owner] : 0;
}

// The cell must not be NULL, and the cells must be taken in order.
static int64_t difference(struct predictor *predictor, const struct interval_column *column,
			  size_t row)
{
	uint64_t guess = predict(predictor, row);
	predictor->above = (uint64_t)column->numbers.items[row];
	return (int64_t)(predictor->above - guess);
}

// Roughly the bits that are left after compression, which makes a repeated difference nearly free.
static size_t cost(struct predictor predictor, const struct interval_column *column)
{
	int64_t seen[256] = { 0 };
	size_t bits = 0, count = column->numbers.count;
	size_t first = count > TRIAL_ROWS ? (count - TRIAL_ROWS) / 2 : 0;
	for (size_t row = first; row < count && row < first + TRIAL_ROWS; row++) {
		if (column->types.items[row] == VALUE_NULL)
			continue;
		int64_t rest = difference(&predictor, column, row);
		int64_t *slot = &seen[(uint64_t)rest % 251];
		size_t length = (size_t)(64 - __builtin_clrsbll(rest));
		bits += *slot == rest && length > 4 ? 4 : length;
		*slot = rest;
	}
	return bits;
}

static uint8_t choose_predictor(const struct interval *interval, const struct interval_table *table,
				size_t index)
{
	uint8_t best = FROM_NOTHING;
	size_t least = SIZE_MAX;
	struct predictor predictor;
	for (unsigned code = 0; code <= UINT8_MAX; code++) {
		size_t bits = find_predictor(interval, table, index, code, &predictor)
				      ? cost(predictor, &table->columns.items[index])
				      : SIZE_MAX;
		if (bits < least) {
			least = bits;
			best = (uint8_t)code;
		}
	}
	return best;
}

void pack_put_number(struct byte_array *bytes, int64_t number)
{
	for (; number < -64 || number > 63; number >>= 7)
		array_push(bytes, (uint8_t)(number | 0x80));
	array_push(bytes, (uint8_t)(number & 0x7f));
}

void pack_column_write(const struct interval *interval, const struct interval_table *table,
		       size_t index, struct byte_array *bytes)
{
	const struct interval_column *column = &table->columns.items[index];
	const uint8_t *types = column->types.items;
	bool is_mixed = memcmp(types, types + 1, table->rows - 1) != 0 ||
			(index == 0 && types[0] == VALUE_NULL);
	array_push(bytes, is_mixed ? MIXED_TYPES : types[0]);
	if (is_mixed)
		memcpy(array_extend(bytes, table->rows), types, table->rows);
	else if (types[0] == VALUE_NULL)
		return;

	struct predictor predictor;
	array_push(bytes, choose_predictor(interval, table, index));
	find_predictor(interval, table, index, array_last(bytes), &predictor);
	for (size_t row = 0; row < table->rows; row++)
		if (types[row] != VALUE_NULL)
			pack_put_number(bytes, difference(&predictor, column, row));
}

void pack_column_read(const struct interval *interval, struct interval_table *table, size_t index,
		      struct cursor *cursor)
{
	struct interval_column *column = &table->columns.items[index];
	uint8_t *types = column->types.items, type = cursor_byte(cursor);
	for (size_t row = 0; row < table->rows; row++) {
		types[row] = type == MIXED_TYPES ? cursor_byte(cursor) : type;
		cursor->failed |= types[row] > VALUE_BLOB;
	}

	struct predictor predictor;
	if (!find_predictor(interval, table, index,
			    type == VALUE_NULL ? FROM_NOTHING : cursor_byte(cursor), &predictor))
		cursor->failed = true;
	for (size_t row = 0; row < table->rows; row++) {
		if (types[row] != VALUE_NULL)
			predictor.above = predict(&predictor, row) + cursor_sleb128(cursor);
		column->numbers.items[row] =
			types[row] == VALUE_NULL ? 0 : (int64_t)predictor.above;
	}
}
