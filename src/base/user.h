// The user on whose behalf emberline works, normally the one who ran sudo. The command runs as that
// user, and output files are opened with that user's rights, so that root's cannot be used to
// overwrite what the user may not. Those rights are borrowed for one thread at a time.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"

DEFINE_ARRAY(gid_array, gid_t);

struct user {
	uid_t uid;
	gid_t gid;
	struct gid_array groups;
	char *name, *home, *shell; // NULL for a number that has no account
};

// Finds a user by name or number. Gives NULL for NULL, and for the user that we already are.
struct ember_error *user_create(const char *name, struct user **ret);
void user_destroy(struct user *user);
DEFINE_OWNED(struct user *, user_destroy)

// Becomes the user for good. Safe between fork and exec. Sets errno when it returns false.
bool user_become(const struct user *user);

struct borrowed_rights {
	bool active;
	uid_t uid;
	gid_t gid;
	struct gid_array groups;
};

// Gives the calling thread the file-system rights of `user` until user_return_rights(). Does
// nothing if `user` is NULL.
struct ember_error *user_borrow_rights(const struct user *user, struct borrowed_rights *ret);
void user_return_rights(struct borrowed_rights *own);

// Uses the rights of `user` to the end of the scope, or returns an error from the caller.
#define WITH_RIGHTS_OF(user)                                                        \
	CLEANUP(user_return_rights) struct borrowed_rights borrowed_rights = { 0 }; \
	TRY(user_borrow_rights(user, &borrowed_rights))
