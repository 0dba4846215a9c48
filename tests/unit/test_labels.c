#include "unit.h"

#include "analysis/labels.h"

// The words of `line` are separated by |.
static char *label(const char *program, const char *path, const char *line)
{
	OWNED(free) char *copy = string_copy(line);
	OWNED_ARRAY ARRAY(char *) words = { 0 };
	for (char *word, *rest = copy; (word = strsep(&rest, "|"));)
		array_push(&words, word);
	return label_from_arguments(program, path, words.items, words.count);
}

#define assert_label(program, line, expected) \
	assert_text(label(program, "/bin/" program, line), expected)

TEST(compilers_are_known_by_their_source)
{
	assert_label("cc1", "cc1|-quiet|-MT|x.c|src/parser.c|-dumpbase|other.c|-o|/tmp/ccAb12Cd.s",
		     "cc1 parser.c");
	assert_label("cc1", "cc1|-MD|lib/a-dfa.d|-MF|x.Tpo|lib/dfa.c", "cc1 dfa.c");
	assert_label("ld", "ld|/lib/Scrt1.o|/lib/crti.o", "ld a.out");
	assert_label("gcc", "gcc|-DX=a.c|-c|-o|out/a.o|a.c", "gcc a.c");
	assert_label("as", "as|--64|-o|parser.o|/tmp/ccAb12Cd.s", "as parser.o");
	assert_label("ld", "ld|-plugin|lto.so|-o|bin/app|a.o|b.o", "ld app");
	assert_label("rustc", "rustc|--crate-name|serde|src/lib.rs", "rustc serde");
	assert_label("javac", "javac|A.java|B.java", "javac A.java ...");
}

TEST(interpreters_are_known_by_their_script)
{
	assert_label("sh", "sh|-ec|cd lib &&\\\n\t  make", "sh -ec 'cd lib && make'");
	assert_label("python3", "python3|-m|pytest|tests", "python3 -m pytest");
	assert_text(label("configure", "./configure", "/bin/sh|./configure"), "configure");
	assert_text(
		label("libtool", "../libtool", "/bin/sh|-e|../libtool|--mode=compile|gcc|-c|x.c"),
		"libtool x.c");
}

TEST(other_programs_show_their_first_operands)
{
	assert_label("make", "make|-j|8|-C|lib|CC=gcc|all", "make -C lib all");
	assert_label("git", "git|rev-parse|HEAD|more", "git rev-parse HEAD");
	assert_label("make", "make|-f|-", "make -f -");
	assert_label("wc", "wc|/dev/null", "wc /dev/null");
	assert_label("uname", "uname|-m", "uname -m");
	assert_label("true", "true", "true");
}

TEST(steps_of_build_tools_name_their_work)
{
	assert_label(
		"rustc",
		"rustc|--crate-name|build_script_build|build.rs|--out-dir|t/build/proc-macro2-1f0c9a2b3d4e5f60",
		"rustc proc-macro2 (build script)");
	assert_label("rustc", "rustc|--crate-name|build_script_build", "rustc build_script_build");
	assert_text(label("build-script-build", "/t/build/libc-1f0c9a2b3d4e5f60/build-script-build",
			  "build-script-build"),
		    "build-script-build libc");
	assert_label("go", "go|build|-o|x|./cmd/serve", "go build serve");
	assert_label("pytest", "pytest|-n|2|toolz", "pytest toolz");
	assert_label("java", "java|-classpath|boot/plexus.jar|Launcher|test", "java Launcher test");
	assert_label(
		"sh",
		"sh|-c|/usr/bin/c++ -DNDEBUG -I/src/include -O3 -MD -MT a.o -o a.o -c /src/db/version_set.cc",
		"sh (c++ version_set.cc)");
	assert_label(
		"sh",
		"sh|-c|: && /usr/bin/c++ -O3 -DNDEBUG main.cc.o -o leveldbutil libleveldb.a && :",
		"sh (c++ leveldbutil)");
}

RUN_TESTS(CASE(steps_of_build_tools_name_their_work), CASE(compilers_are_known_by_their_source),
	  CASE(interpreters_are_known_by_their_script),
	  CASE(other_programs_show_their_first_operands))
