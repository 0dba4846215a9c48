#include "base/user.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

#include "base/memory.h"

static struct user *from_account(const struct passwd *account)
{
	struct user *user = NEW(struct user);
	user->uid = account->pw_uid;
	user->gid = account->pw_gid;
	user->name = string_copy(account->pw_name);
	user->home = string_copy(account->pw_dir);
	user->shell = string_copy(account->pw_shell);

	int count = 32;
	do
		array_resize(&user->groups, (size_t)count);
	while (getgrouplist(user->name, user->gid, user->groups.items, &count) < 0);
	array_resize(&user->groups, (size_t)count);
	return user;
}

struct ember_error *user_create(const char *name, struct user **ret)
{
	*ret = NULL;
	if (!name)
		return NULL;

	char buffer[16384], *end;
	struct passwd storage, *account = NULL;
	unsigned long number = strtoul(name, &end, 10);
	bool is_number = *name && !*end && number < UINT_MAX;

	if (is_number)
		getpwuid_r((uid_t)number, &storage, buffer, sizeof(buffer), &account);
	else
		getpwnam_r(name, &storage, buffer, sizeof(buffer), &account);

	if (account ? account->pw_uid == geteuid() : is_number && number == geteuid())
		return NULL;
	if (account) {
		*ret = from_account(account);
	} else if (is_number) {
		*ret = NEW(struct user);
		(*ret)->uid = (*ret)->gid = (uid_t)number;
	} else {
		return error_new(ENOENT, "there is no user '%s'; give a login name or a number",
				 name);
	}
	return NULL;
}

void user_destroy(struct user *user)
{
	if (!user)
		return;
	array_free(&user->groups);
	free(user->name);
	free(user->home);
	free(user->shell);
	free(user);
}

// The C library's setgroups() changes every thread; the system call changes only this one.
static bool set_thread_groups(struct gid_array groups)
{
	return syscall(SYS_setgroups, groups.count, groups.items) == 0;
}

bool user_become(const struct user *user)
{
	return set_thread_groups(user->groups) && setgid(user->gid) == 0 && setuid(user->uid) == 0;
}

struct ember_error *user_borrow_rights(const struct user *user, struct borrowed_rights *ret)
{
	if (!user)
		return NULL;

	array_resize(&ret->groups, (size_t)getgroups(0, NULL));
	if (getgroups((int)ret->groups.count, ret->groups.items) < 0 ||
	    !set_thread_groups(user->groups))
		return error_errno("cannot act as user %u", user->uid);

	ret->active = true;
	ret->gid = (gid_t)setfsgid(user->gid);
	ret->uid = (uid_t)setfsuid(user->uid);
	// These calls report no failure. Repeating one returns the identity now in force.
	if ((uid_t)setfsuid(user->uid) != user->uid || (gid_t)setfsgid(user->gid) != user->gid)
		return error_new(EPERM, "cannot act as user %u: that needs root", user->uid);
	return NULL;
}

void user_return_rights(struct borrowed_rights *own)
{
	if (own->active) {
		setfsuid(own->uid);
		setfsgid(own->gid);
		set_thread_groups(own->groups);
	}
	own->active = false;
	array_free(&own->groups);
}
