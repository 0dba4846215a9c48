// Judges by its words whether the name of an option, variable or header is that of a secret.
#pragma once

#include <stddef.h>

enum secrecy {
	NAME_IS_HARMLESS, // --keyboard, --key-file, --no-auth
	NAME_MAY_BE_SECRET, // SECRET_KEY_BASE, --token-lifetime
	NAME_IS_SECRET, // --api-key, PGPASSWORD, -DauthToken
};

enum secrecy name_secrecy(const char *name, size_t length);
