/* Each test spoils one thing about a healthy host, made of fake trees and replies. */
#include "client/cli/errors.h"
#include "client/doctor/doctor.h"
#include "client/render/doctor.h"
#include "client/render/document.h"
#include "tests/unit/scratch.h"

#include <criterion/criterion.h>
#include <glib/gstdio.h>

#define ESSENTIALS                                                                                \
	"CONFIG_BPF_SYSCALL=y\nCONFIG_PERF_EVENTS=y\nCONFIG_BPF_EVENTS=y\nCONFIG_SECCOMP_FILTER=" \
	"y\n"
#define EXTRAS "CONFIG_SCHED_INFO=y\nCONFIG_KALLSYMS=y\nCONFIG_UPROBE_EVENTS=y\nCONFIG_HZ=250\n"

static scratch_t *root;
static char roots[3][PATH_MAX];
static struct patient patient;

/* NULL removes the file. */
static void put(const char *name, const char *text)
{
	g_autofree char *path = g_build_filename(root, name, NULL);
	g_autofree char *directory = g_path_get_dirname(path);

	g_mkdir_with_parents(directory, 0755);
	cr_assert(text ? g_file_set_contents_full(path, text, -1, 0, 0644, NULL)
		       : g_unlink(path) == 0);
}

/* @members is the inside of a JSON object, with ' for ". */
static void update(json_t *object, const char *members)
{
	g_autofree char *text = g_strdelimit(g_strconcat("{", members, "}", NULL), "'", '"');

	cr_assert_eq(json_object_update_new(object, json_loads(text, 0, NULL)), 0, "%s", text);
}

static const char *make_root(int index, const char *name)
{
	g_snprintf(roots[index], sizeof(roots[index]), "%s/%s", root, name);
	return roots[index];
}

static void set_up(void)
{
	root = scratch_new();
	patient = (struct patient){
		.proc_root = make_root(0, "proc"),
		.sys_root = make_root(1, "sys"),
		.boot_root = make_root(2, "boot"),
		.system = {.release = "6.12.1", .version = "#1", .machine = "x86_64"},
		.group_name = g_strdup("profd"),
		.socket_path = "/nonexistent/profd.sock",
		.status = json_object(),
		.daemon_pid = 7,
		.report = json_object(),
	};
	put("boot/config-6.12.1", ESSENTIALS EXTRAS);
	put("sys/kernel/btf/vmlinux", "x");
	put("sys/kernel/security/lockdown", "[none] integrity confidentiality\n");
	put("proc/sys/kernel/perf_event_max_sample_rate", "100000\n");
	put("proc/sys/kernel/perf_event_max_stack", "127\n");
	put("proc/7/status", "Name:\tprofd\nCapEff:\t00000000002800e4\n");
	put("proc/self/status", "Name:\tprofctl\nCapEff:\t000001ffffffffff\n");
	update(patient.status, "'daemon_version':'" PROFD_VERSION "', 'privileged':true,"
			       "'frequency_hz':99, 'cpu_samples':100000, 'store_state':'writing'");
	update(patient.report,
	       "'window':{'covered_ns':300000000000}, 'totals':{'running_ns':1e11}");
}

static void tear_down(void)
{
	patient_clear(&patient);
	scratch_free(root);
}

TestSuite(doctor, .init = set_up, .fini = tear_down);

static void stop_daemon(void)
{
	g_clear_pointer(&patient.status, json_decref);
	g_clear_pointer(&patient.report, json_decref);
	patient.daemon_pid = 0;
	patient.status_error = g_error_new_literal(CLIENT_ERROR, CLIENT_ERROR_NO_DAEMON, "none");
}

/* The worst row of that name has @state, and @words in its text or remedy. */
static void expect(const char *name, const char *state, const char *words)
{
	json_auto_t *document = doctor_examine(&patient);
	const json_t *row;
	size_t i;

	json_array_foreach(json_object_get(document, "checks"), i, row) {
		if (!g_str_equal(get_string(row, "name"), name))
			continue;

		g_autofree char *text = json_dumps(row, 0);

		cr_assert_str_eq(get_string(row, "state"), state, "%s", text);
		cr_assert(strstr(text, words), "no \"%s\" in %s", words, text);
		if (g_str_equal(state, "broken"))
			cr_assert_not(get_flag(document, "healthy"));
		if (g_str_equal(state, "broken") || g_str_equal(state, "warning"))
			cr_assert(*get_string(row, "remedy"), "%s", text);
		return;
	}
	cr_assert_fail("no check %s", name);
}

Test(doctor, a_hardened_host_raises_no_alarm)
{
	put("proc/sys/kernel/perf_event_paranoid", "3\n");
	put("proc/sys/kernel/kptr_restrict", "2\n");
	put("proc/sys/kernel/sched_schedstats", "0\n");
	put("proc/sys/kernel/yama/ptrace_scope", "2\n");
	put("sys/kernel/security/lockdown", "none [integrity] confidentiality\n");

	json_auto_t *document = doctor_examine(&patient);
	const json_t *worst = json_array_get(json_object_get(document, "checks"), 0);

	cr_assert_str_eq(get_string(worst, "state"), "ok", "%s", get_string(worst, "text"));
	cr_assert(get_flag(document, "healthy"));
}

Test(doctor, kernel)
{
	put("boot/config-6.12.1", ESSENTIALS "# CONFIG_SCHED_INFO is not set\n");
	expect("kernel-config", "warning", "SCHED_INFO");
	put("proc/config.gz", EXTRAS);
	expect("kernel-config", "broken", "BPF_SYSCALL");
	put("proc/config.gz", "\x1f\x8b damaged");
	patient.system = (struct utsname){.release = "6.1.35", .machine = "aarch64"};
	expect("kernel-config", "unchecked", "config-6.1.35");
	expect("kernel", "broken", "6.1.36");
	put("sys/kernel/btf/vmlinux", NULL);
	expect("btf", "ok", "");
	stop_daemon();
	expect("btf", "broken", "CONFIG_DEBUG_INFO_BTF");
	expect("architecture", "broken", "aarch64");
}

Test(doctor, lockdown)
{
	put("sys/kernel/security/lockdown", "none integrity [confidentiality]\n");
	expect("lockdown", "warning", "will not start again");
	stop_daemon();
	expect("lockdown", "broken", "lockdown=integrity");
	put("sys/kernel/security/lockdown", NULL);
	expect("lockdown", "ok", "");
	put("proc/config.gz", "CONFIG_SECURITY_LOCKDOWN_LSM=y\n");
	expect("lockdown", "unchecked", "securityfs");
	put("sys/kernel/security/lsm", "capability");
	expect("lockdown", "ok", "");
}

Test(doctor, sysctls)
{
	put("proc/sys/kernel/perf_event_max_sample_rate", "1\n");
	expect("perf_event_max_sample_rate", "ok", "");
	update(patient.status, "'frequency_hz':999");
	expect("perf_event_max_sample_rate", "warning", "about 250 Hz");
	put("proc/sys/kernel/perf_event_max_stack", "8\n");
	expect("perf_event_max_stack", "warning", "perf_event_max_stack=127");
	put("proc/sys/kernel/perf_event_max_stack", "many\n");
	expect("perf_event_max_stack", "unchecked", "not a number");
	put("proc/sys/kernel/yama/ptrace_scope", "3\n");
	expect("ptrace_scope", "note", "calls --pid");
}

Test(doctor, capabilities)
{
	put("proc/7/status", "Name:\tprofd\nCapEff:\t0000000000280004\n");
	expect("capabilities", "warning", "CAP_SETUID");
	put("proc/7/status", NULL);
	expect("capabilities", "unchecked", "not visible");
	stop_daemon();
	expect("capabilities", "ok", "");
	put("proc/self/status", "Name:\tprofctl\nCapEff:\t00000000a80425fb\n");
	expect("capabilities", "broken", "CAP_SYS_ADMIN");
	put("proc/self/uid_map", "         0     100000      65536\n");
	expect("capabilities", "broken", "user namespace");
	patient.uid = 1000;
	expect("capabilities", "unchecked", "");
}

Test(doctor, access)
{
	patient.uid = 1000;
	update(patient.status, "'privileged':false");
	expect("access", "note", "create the group");
	patient.membership = MEMBERSHIP_NONE;
	expect("access", "note", "adduser");
	patient.membership = MEMBERSHIP_NEXT_LOGIN;
	expect("access", "warning", "newgrp profd");
	patient.membership = MEMBERSHIP_ACTIVE;
	expect("access", "warning", "restart");
	stop_daemon();
	expect("access", "ok", "");
}

Test(doctor, losses_and_restarts_count_in_proportion)
{
	update(patient.status,
	       "'uptime_ns':86400000000000, 'losses':[{'name':'samples','value':900},"
	       "{'name':'raced','value':90000},"
	       "{'name':'worker_restarts','value':5}]");
	expect("losses", "ok", "");
	expect("workers", "ok", "");
	update(patient.status, "'uptime_ns':60000000000, 'cpu_samples':9000");
	expect("losses", "warning", "900");
	expect("workers", "warning", "5 times");
}

Test(doctor, version_and_history)
{
	update(patient.status, "'daemon_version':'0.0.0', 'store_max_bytes':536870912,"
			       "'store_bytes':536000000, 'store_free_bytes':10485760");
	expect("version", "warning", "0.0.0");
	expect("history", "ok", "");
	update(patient.status, "'store_damaged_windows':2");
	expect("history", "warning", "gaps");
	update(patient.status, "'store_bytes':0");
	expect("history", "warning", "10 MiB free");
	update(patient.status, "'store_state':'failing', 'store_problem':'full; make room'");
	expect("history", "broken", "Make room.");
}

Test(doctor, settings)
{
	update(patient.status,
	       "'memory_limited_since_unix_ns':1, 'config_needs_restart':['group']");
	expect("governor", "warning", "memory_budget");
	expect("configuration", "warning", "group");
	update(patient.status, "'filter_rule_count':5");
	expect("exclusions", "note", "every profile.");
	update(patient.status, "'cpu_limited_since_unix_ns':1, 'base_frequency_hz':24,"
			       "'configured_frequency_hz':99, 'config_error':'profd.conf:3: bad',"
			       "'filter_rules':['a','b','c','d','e']");
	expect("governor", "warning", "24 of 99 Hz");
	expect("configuration", "broken", "profd.conf:3");
	expect("exclusions", "note", "a, b, c and 2 more");
}

Test(doctor, only_busy_code_needs_names)
{
	update(patient.report, "'unnamed_modules':[{'name':'gzip', 'path':'/usr/bin/gzip',"
			       "'build_id':'abcdef', 'percent_of_running':80}]");
	expect("names", "warning", "find-dbgsym-packages /usr/bin/gzip");
	update(patient.report, "'totals':{'running_ns':1e9}");
	expect("names", "ok", "");
}

Test(doctor, truncation_is_explained_once)
{
	update(patient.report, "'quality':{'samples':1000, 'truncated_by':{'no_rule':300}}");
	expect("truncation", "warning", "30% of recent stacks");
	update(patient.report, "'findings':[{'kind':'jvm-frame-pointers', 'text':'Cut. A flag.'}]");
	expect("jvm-frame-pointers", "warning", "\"remedy\": \"A flag.\"");

	json_auto_t *document = doctor_examine(&patient);
	g_autofree char *text = json_dumps(document, 0);

	cr_assert_null(strstr(text, "truncation"));
}

Test(doctor, the_text_has_problems_first_and_cannot_steer_a_terminal)
{
	g_autofree char *text = NULL;
	size_t size;

	stop_daemon();
	patient.socket_path = "/nonexistent/\033[2J\xff";
	put("proc/sys/kernel/perf_event_max_stack", "8\n");

	json_auto_t *document = doctor_examine(&patient);
	FILE *out = open_memstream(&text, &size);

	render_doctor_text(document, &(struct render_options){0}, out);
	fclose(out);
	cr_assert(g_regex_match_simple("^1 thing is broken; 1 warning; \\d+ checks could not.*\n"
				       "BROKEN .*\nWarning .*\nUnchecked  version, losses.*\nFine ",
				       text, G_REGEX_DOTALL, 0),
		  "%s", text);
	cr_assert_null(strchr(text, '\033'));
}
