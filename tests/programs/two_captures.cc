// two_captures FIRST SECOND: from C++, runs a shapes program in each of two captures at once.
#include <emberline.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

static void print(const char *kind, const ember_task *task, const ember_stack *stack,
		  const std::string &rest)
{
	std::string line = std::string(kind) + " " + task->program + " " + stack->outcome + " ";
	for (size_t i = stack->depth; i-- > 0;)
		line += std::string(stack->frames[i]->function) + ";";
	std::puts((line + " " + rest).c_str());
}

static void check(ember_error *error)
{
	if (error) {
		std::fputs(ember_error_message(error), stderr);
		std::exit(1);
	}
}

static void capture_one(char *program)
{
	const char *probe = "syscall:exit_group:arg0,stack";
	ember_capture_options options = {};
	options.size = sizeof(options);
	options.probes = &probe;
	options.probe_count = 1;
	ember_callbacks callbacks = {};
	callbacks.size = sizeof(callbacks);
	callbacks.context = program;
	callbacks.sample = [](void *name, const ember_sample *sample) {
		print("sample", sample->task, sample->stack, static_cast<char *>(name));
	};
	callbacks.wait = [](void *, const ember_sample *wait) {
		print("wait", wait->task, wait->stack, std::to_string(wait->weight));
	};
	callbacks.call = [](void *, const ember_call *call) {
		print("call", call->task, call->stack, call->values);
	};

	ember_capture *capture;
	pid_t child;
	char shape[] = "thread", budget[] = "300", *argv[] = { program, shape, budget, nullptr };
	check(ember_capture_create(&options, &callbacks, &capture));
	check(ember_capture_run(capture, argv, &child));
	while (!ember_capture_targets_exited(capture))
		check(ember_capture_poll(capture, -1));
	ember_capture_stop(capture);
	waitpid(child, nullptr, 0);
	for (size_t i = 0; const char *name = ember_counter_name(i); i++)
		std::printf("counter %s %s %lu\n", program, name,
			    ember_capture_counter(capture, name));
	ember_capture_destroy(capture);
}

int main(int, char **argv)
{
	std::thread other(capture_one, argv[1]);
	capture_one(argv[2]);
	other.join();
}
