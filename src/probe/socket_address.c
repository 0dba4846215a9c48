#include "probe/socket_address.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/un.h>

#include "base/memory.h"
#include "base/text.h"
#include "probe/constants.h"

bool type_is_socket_address(const struct type *type)
{
	static const char *const names[] = {
		"struct sockaddr",	   "struct sockaddr_in",
		"struct sockaddr_in6",	   "struct sockaddr_un",
		"struct sockaddr_storage", "struct __kernel_sockaddr_storage",
		"struct sockaddr_unsized",
	};
	const char *name = type->name;
	if (strncmp(name, "const ", strlen("const ")) == 0)
		name += strlen("const ");
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

bool type_points_to_socket_address(const struct type *type)
{
	if (type->kind == TYPE_POINTER)
		return type_is_socket_address(type->target);
	return type->size == sizeof(void *) && strcmp(type->name, "__CONST_SOCKADDR_ARG") == 0;
}

static char *ip6_text(const struct sockaddr_in6 *address)
{
	char host[INET6_ADDRSTRLEN];
	char *text =
		string_format("[%s", inet_ntop(AF_INET6, &address->sin6_addr, host, sizeof(host)));
	// An interface's name may be another in the program's network namespace, so it stays a
	// number.
	if (address->sin6_scope_id && IN6_IS_ADDR_LINKLOCAL(&address->sin6_addr))
		string_append(&text, "%%%u", address->sin6_scope_id);
	string_append(&text, "]:%u", ntohs(address->sin6_port));
	return text;
}

// A name that begins with a NUL is abstract, and every byte of it counts.
static char *unix_text(char *path, size_t size)
{
	if (*path)
		return text_of_bytes(path, strnlen(path, size));
	*path = '@';
	return text_of_bytes(path, size);
}

char *socket_address_text(const void *bytes, size_t size)
{
	union {
		sa_family_t family;
		struct sockaddr_in ip4;
		struct sockaddr_in6 ip6;
		struct sockaddr_un local;
		struct sockaddr_nl netlink;
	} address;
	if (size < sizeof(address.family) || size > sizeof(address.local))
		return NULL;
	memcpy(memset(&address, 0, sizeof(address)), bytes, size);

	char host[INET_ADDRSTRLEN];
	if (address.family == AF_INET && size >= offsetof(struct sockaddr_in, sin_zero))
		return string_format("%s:%u",
				     inet_ntop(AF_INET, &address.ip4.sin_addr, host, sizeof(host)),
				     ntohs(address.ip4.sin_port));
	if (address.family == AF_INET6 && size >= offsetof(struct sockaddr_in6, sin6_scope_id))
		return ip6_text(&address.ip6);
	if (address.family == AF_UNIX && size > sizeof(address.family))
		return unix_text(address.local.sun_path, size - sizeof(address.family));
	if (address.family == AF_NETLINK && size >= sizeof(address.netlink))
		return string_format("netlink:%u", address.netlink.nl_pid);
	const char *family = address_family_name(address.family);
	return family ? string_copy(family) : NULL;
}
