// Picks a folder's header for the architecture being built: #include ARCH_HEADER(unwind).
// The build defines ARCH_FILE and includes this first.
#pragma once

#define ARCH_QUOTE(path) #path
#define ARCH_EXPAND(path) ARCH_QUOTE(path)
// clang-format off
#define ARCH_HEADER(folder) ARCH_EXPAND(folder/ARCH_FILE)
// clang-format on
