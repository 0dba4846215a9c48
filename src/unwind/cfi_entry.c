#include "unwind/cfi_entry.h"

#include <dwarf.h>

// Every FDE runs its CIE's instructions again, so a large one would make the work quadratic.
#define CIE_SIZE_LIMIT 1024
// Likewise, every page of a function runs its FDE's instructions again.
#define FDE_SIZE_LIMIT (1 << 20)

uint64_t cfi_pointer_read(const struct cfi_section *section, struct cursor *cursor,
			  uint8_t encoding)
{
	uint64_t base = 0;
	if ((encoding & 0x70) == DW_EH_PE_pcrel)
		base = section->address + (uint64_t)(cursor->at - section->bytes);
	else if (encoding & 0x70)
		cursor->failed = true;

	bool is_signed = encoding & DW_EH_PE_signed;
	switch (encoding & 0x07) {
	case DW_EH_PE_uleb128:
		return base + cursor_leb128(cursor, is_signed);
	case DW_EH_PE_udata2:
		return base + (is_signed ? cursor_signed(cursor, 2) : cursor_unsigned(cursor, 2));
	case DW_EH_PE_udata4:
		return base + (is_signed ? cursor_signed(cursor, 4) : cursor_unsigned(cursor, 4));
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
		return base + cursor_unsigned(cursor, 8);
	default:
		cursor->failed = true;
		return 0;
	}
}

struct entry {
	struct cursor body;
	bool is_cie;
	uint64_t cie_offset; // of an FDE
};

static bool entry_read(const struct cfi_section *section, uint64_t offset, struct entry *entry)
{
	if (offset >= section->size)
		return false;

	struct cursor rest = { section->bytes + offset, section->bytes + section->size, false };
	uint64_t length = cursor_unsigned(&rest, 4);
	bool is_wide = length == UINT32_MAX;
	entry->body = cursor_split(&rest, is_wide ? cursor_unsigned(&rest, 8) : length);

	uint64_t id_offset = (uint64_t)(entry->body.at - section->bytes);
	if (section->is_eh_frame) {
		uint64_t distance = cursor_unsigned(&entry->body, 4);
		entry->is_cie = !distance;
		entry->cie_offset = id_offset - distance;
	} else {
		entry->cie_offset = cursor_unsigned(&entry->body, is_wide ? 8 : 4);
		entry->is_cie = entry->cie_offset == (is_wide ? UINT64_MAX : UINT32_MAX);
	}
	return !rest.failed;
}

// The letters after 'z' say what the augmentation data holds.
static bool read_augmentation(const struct cfi_section *section, const char *letters,
			      struct cursor data, struct cie *cie)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->pointer_encoding = cursor_byte(&data);
		else if (*letters == 'S')
			cie->is_signal_frame = true;
		else if (*letters == 'L')
			cursor_byte(&data);
		else if (*letters == 'P')
			cfi_pointer_read(section, &data, cursor_byte(&data) & 0x0f);
		else if (*letters != 'B' && *letters != 'G') // arm64's, which have no data
			return false;
	}
	return !data.failed;
}

static bool cie_read(const struct cfi_section *section, uint64_t offset, struct cie *cie)
{
	struct entry entry;
	struct cursor *body = &entry.body;
	*cie = (struct cie){ .offset = offset };
	if (!entry_read(section, offset, &entry) || !entry.is_cie ||
	    body->end - body->at > CIE_SIZE_LIMIT)
		return false;

	uint8_t version = cursor_byte(body);
	const char *augmentation = (const char *)body->at;
	while (cursor_byte(body))
		;
	// Version 4 adds the sizes of an address and of a segment selector.
	if (version == 4 && cursor_unsigned(body, 2) != sizeof(uint64_t))
		return false;
	cie->code_alignment = cursor_uleb128(body);
	cie->data_alignment = cursor_sleb128(body);
	cie->return_address_column = version == 1 ? cursor_byte(body) : cursor_uleb128(body);
	if (body->failed || (version != 1 && version != 3 && version != 4))
		return false;

	cie->has_augmentation_data = *augmentation == 'z';
	struct cursor data =
		cursor_split(body, cie->has_augmentation_data ? cursor_uleb128(body) : 0);
	cie->valid =
		read_augmentation(section, augmentation + cie->has_augmentation_data, data, cie);
	cie->instructions = *body;
	return cie->valid;
}

enum cfi_entry_kind cfi_entry_read(const struct cfi_section *section, uint64_t *offset,
				   struct fde *fde)
{
	struct entry entry;
	struct cursor *body = &entry.body;
	if (*offset >= section->size)
		return CFI_END;
	if (!entry_read(section, *offset, &entry)) {
		*offset = section->size;
		return CFI_DAMAGED;
	}
	*offset = (uint64_t)(body->end - section->bytes);
	// An empty entry ends .eh_frame, which matters when its size is only a guess.
	if (body->failed)
		return section->is_eh_frame ? CFI_END : CFI_OTHER;
	if (entry.is_cie)
		return CFI_OTHER;

	bool has_cie = fde->cie.valid && fde->cie.offset == entry.cie_offset;
	if (!has_cie && !cie_read(section, entry.cie_offset, &fde->cie))
		return CFI_DAMAGED;

	fde->start = cfi_pointer_read(section, body, fde->cie.pointer_encoding);
	fde->end = fde->start + cfi_pointer_read(section, body, fde->cie.pointer_encoding & 0x0f);
	if (fde->cie.has_augmentation_data)
		cursor_split(body, cursor_uleb128(body));
	fde->instructions = *body;
	if (body->failed || body->end - body->at > FDE_SIZE_LIMIT)
		return CFI_DAMAGED;
	return fde->end > fde->start ? CFI_FDE : CFI_OTHER;
}
