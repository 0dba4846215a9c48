#include <bpf/libbpf.h>

#include "base/json.h"
#include "display.h"
#include "doctor/checks.h"
#include "options.h"

static void print_check(const struct check *check, bool works, const char *finding)
{
	display_line("%-4s  %-15s %s",
		     works		  ? "ok"
		     : check->is_required ? "FAIL"
					  : "no",
		     check->name, finding);
	if (!works) {
		display_line("%22saffects: %s", "", check->affects);
		display_line("%22sfix: %s", "", check->fix);
	}
	fflush(stdout);
}

static json_t *check_json(const struct check *check, bool works, const char *finding)
{
	return json_pack("{ss sb sb so ss ss?}", "name", check->name, "ok", works, "required",
			 check->is_required, "finding", json_text(finding), "affects",
			 check->affects, "fix", works ? NULL : check->fix);
}

int command_doctor(const struct command *command, int argc, char **argv)
{
	bool as_json = false, can_record = true;
	struct ember_capture_options options = { 0 };
	const struct option_spec specs[] = {
		{ 0, "json", NULL, NULL, &as_json, "print JSON" },
		{ 0, "btf", "FILE", parse_string, &options.btf,
		  "the kernel's type information, if it has none of its own" },
		{ 0 },
	};
	options_expect(command, options_parse(command, specs, argc, argv), 0, 0);
	if (!getenv("EMBERLINE_DEBUG"))
		libbpf_set_print(NULL);

	OWNED(json_decref) json_t *checks = json_array();
	for (const struct check *check = doctor_checks; check->name; check++) {
		OWNED(free) char *finding = NULL;
		bool works = check->run(&options, &finding);
		can_record &= works || !check->is_required;
		if (as_json)
			json_array_append_new(checks, check_json(check, works, finding));
		else
			print_check(check, works, finding);
	}

	OWNED(json_decref)
	json_t *answer = json_pack("{sb sO}", "can_record", can_record, "checks", checks);
	if (as_json)
		json_dumpf(answer, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	puts(as_json ? "" : can_record ? "\nRecording works." : "\nRecording cannot work.");
	return can_record ? EXIT_SUCCESS : EXIT_FAILURE;
}
