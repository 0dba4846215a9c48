// Judges by its words whether the name of an option, variable or header is that of a secret.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum secrecy {
	NAME_IS_HARMLESS, // --keyboard, --key-file, --no-auth
	NAME_MAY_BE_SECRET, // SECRET_KEY_BASE, --token-lifetime
	NAME_IS_SECRET, // --api-key, PGPASSWORD, -DauthToken
};

enum secrecy name_secrecy(const char *name, size_t length);

// Whether the next word is a secret, as after --token or aws_secret_access_key. A compiler's
// options, such as -DHAVE_AUTH and -lsecret, take none.
bool name_takes_secret(const char *name, size_t length);
