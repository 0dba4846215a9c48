#include "unit.h"

#include <sys/mman.h>
#include <sys/sendfile.h>

#include "object/debug_file.h"
#include "object/inflate.h"

// A copy of libc's debug file, whose sections are compressed.
static int copy_debug_file(void)
{
	OWNED(object_release) struct object *libc = open_library("libc.so.6");
	CLEANUP(close_fd) int original = debug_file_open(libc, OBJECT_WHOLE);
	if (original < 0)
		return -1;
	int copy = memfd_create("debug", MFD_CLOEXEC);
	assert_true(sendfile(copy, original, &(off_t){ 0 }, INT32_MAX) > 0);
	return copy;
}

static GElf_Shdr header_of(Elf *elf, const char *name)
{
	GElf_Shdr header;
	assert_non_null(gelf_getshdr(elf_find_section(elf, name), &header));
	return header;
}

TEST(sound_sections_come_out_as_from_libelf_and_damaged_ones_are_left)
{
	CLEANUP(close_fd) int fd = copy_debug_file();
	if (fd < 0)
		skip();
	OWNED(elf_end) Elf *theirs = elf_open(fd);
	off_t size_place = (off_t)(header_of(theirs, ".debug_str").sh_offset +
				   offsetof(Elf64_Chdr, ch_size)),
	      data_place = (off_t)header_of(theirs, ".debug_line").sh_offset + 1000;
	assert_int_equal(pwrite(fd, &(uint64_t){ 1000 }, 8, size_place), 8);
	assert_int_equal(pwrite(fd, "nonsense", 8, data_place), 8);

	OWNED_ARRAY struct pointer_array buffers = { 0 };
	Elf *ours = elf_open(fd);
	inflate_sections(ours, &buffers);
	assert_true(header_of(ours, ".debug_str").sh_flags & SHF_COMPRESSED);
	assert_true(header_of(ours, ".debug_line").sh_flags & SHF_COMPRESSED);
	assert_false(header_of(ours, ".debug_info").sh_flags & SHF_COMPRESSED);

	const Elf_Data *expected = elf_section_contents(elf_find_section(theirs, ".debug_info")),
		       *actual = elf_section_contents(elf_find_section(ours, ".debug_info"));
	assert_int_equal(actual->d_size, expected->d_size);
	assert_int_equal(memcmp(actual->d_buf, expected->d_buf, expected->d_size), 0);
	elf_end(ours);
	array_each(buffer, buffers)
		free(*buffer);
}

RUN_TESTS(CASE(sound_sections_come_out_as_from_libelf_and_damaged_ones_are_left))
