// Loads two versions of Python, and has the first call the second:
// two_pythons LIBRARY HOME LIBRARY HOME
#include <dlfcn.h>
#include <stdlib.h>

#define CALL(library, type, name, ...) ((type(*)())dlsym(library, name))(__VA_ARGS__)

static void *second;

static void *load(const char *path, const char *home)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	setenv("PYTHONHOME", home, 1);
	CALL(library, void, "Py_InitializeEx", 0);
	return library;
}

static void *call_second(void *self, void *arguments)
{
	(void)self;
	CALL(second, int, "PyRun_SimpleString",
	     "import time\n"
	     "def inside():\n"
	     " end = time.thread_time() + .3\n"
	     " while time.thread_time() < end: sum(range(10000))\n"
	     "inside()");
	// A result is a new reference.
	++*(long *)arguments;
	return arguments;
}

int main(int argc, char **argv)
{
	static struct {
		const char *name;
		void *(*function)(void *, void *);
		int takes_a_tuple;
		const char *help;
	} method = { "call_second", call_second, 1, NULL };
	if (argc != 5)
		return 2;
	void *first = load(argv[1], argv[2]);
	second = load(argv[3], argv[4]);
	CALL(first, int, "PySys_SetObject", method.name,
	     CALL(first, void *, "PyCFunction_NewEx", &method, NULL, NULL));
	return CALL(first, int, "PyRun_SimpleString",
		    "import sys\ndef outside(): sys.call_second()\noutside()");
}
