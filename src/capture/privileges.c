#include "capture/privileges.h"

#include <errno.h>

struct ember_error *privileges_error(const char *action)
{
	if (geteuid() != 0)
		return error_new(EPERM, "cannot %s without privileges; run emberline with sudo",
				 action);
	return error_new(
		EPERM,
		"cannot %s, even as root; in a container, add --privileged; otherwise look for "
		"kernel lockdown or a security module",
		action);
}
