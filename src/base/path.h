// Paths as text, without a look at the file system.
#pragma once

// Joins a path to the real path of the directory that it is relative to. Only a ".." that steps out
// of that directory is removed, since one after a symbolic link leads somewhere else. The caller
// frees the text.
char *path_join(const char *directory, const char *given);
