#pragma once

// Returns a C++ or Rust name as its source spells it, without parameters, hash or symbol version,
// and any other name as it is. The caller frees the result.
char *demangle(const char *symbol);
