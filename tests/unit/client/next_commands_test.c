#include "client/source/next_commands.h"

#include "client/remote/remote.h"

#include <criterion/criterion.h>

static void expect_adapted(struct source source, const char *given, const char *wanted)
{
	json_auto_t *document = json_pack("{s[{ss}]}", "findings", "next_command", given);
	const json_t *finding = json_array_get(json_object_get(document, "findings"), 0);

	source.socket_path = remote_choose_socket(source.socket_path);
	next_commands_adapt(document, &source);
	cr_expect_str_eq(json_string_value(json_object_get(finding, "next_command")), wanted);
}

Test(next_commands, name_the_socket_or_the_file_that_was_given)
{
	expect_adapted((struct source){0}, "profctl stacks --pid 7", "profctl stacks --pid 7");
	expect_adapted((struct source){.socket_path = "/tmp/s"}, "profctl stacks --pid 7",
		       "profctl stacks --pid 7 --socket /tmp/s");
	expect_adapted((struct source){.input = "my $file", .weight = "us"},
		       "profctl report --brief",
		       "profctl report --brief --input 'my $file' --weight us");
}

Test(next_commands, run_a_command_again_only_if_no_daemon_remembers_it)
{
	static const char given[] = "profctl report --pid 7 --children --last 90s --section locks";
	struct source source = {.command = (char *[]){"sh", "-c", "a; b", NULL}};

	expect_adapted(source, given, given);
	source.asked_private_daemon = true;
	expect_adapted(source, given, "profctl report --section locks -- sh -c 'a; b'");
}
