#include "base/errno_names.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"

// See include/linux/errno.h in Linux.
#define FIRST_INTERNAL 512
static const char *const internal[] = {
	"ERESTARTSYS",
	"ERESTARTNOINTR",
	"ERESTARTNOHAND",
	"ENOIOCTLCMD",
	"ERESTART_RESTARTBLOCK",
	"EPROBE_DEFER",
	"EOPENSTALE",
	"ENOPARAM",
	[524 - FIRST_INTERNAL] = "ENOTSUPP",
	[529 - FIRST_INTERNAL] = "EIOCBQUEUED",
};
#define END_OF_INTERNAL (FIRST_INTERNAL + (int)COUNT_OF(internal))

const char *errno_name(int number)
{
	if (number >= FIRST_INTERNAL && number < END_OF_INTERNAL)
		return internal[number - FIRST_INTERNAL];
	return number > 0 ? strerrorname_np(number) : NULL;
}

int errno_number(const char *name)
{
	for (int number = 1; number < END_OF_INTERNAL; number++)
		if (errno_name(number) && strcasecmp(errno_name(number), name) == 0)
			return number;
	return strcasecmp(name, "EWOULDBLOCK") == 0 ? EWOULDBLOCK
	       : strcasecmp(name, "ENOTSUP") == 0   ? ENOTSUP
						    : 0;
}
