#pragma once

#include <stdbool.h>
#include <sys/stat.h>

// Whether two results of stat() are of one file, whatever has happened to its contents.
static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
