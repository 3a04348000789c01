#include "daemon/capture/kernel/record.h"
#include "daemon/capture/timeline/cgroups.h"

#include <criterion/criterion.h>

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

Test(cgroups, paths_name_units_and_containers)
{
	static const struct cgroup_label cases[] = {
		{"/", NULL, NULL},
		{"/system.slice/redis.service/workers", "redis.service", NULL},
		{"/user.slice/user@1000.service/app.slice/foo.service", "foo.service", NULL},
		{"/docker/" ID, NULL, ID},
		{"/system.slice/docker-" ID ".scope/system.slice/inner.service",
		 "docker-" ID ".scope", ID},
		{"/kubepods.slice/cri-containerd-" ID ".scope", "cri-containerd-" ID ".scope", ID},
		{"/machine.slice/libpod-" ID ".scope/container", "libpod-" ID ".scope", ID},
		{"/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", NULL},
		{"/jobs/" ID "0", NULL, NULL},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct cgroup_label *label = cgroup_label_new(cases[i].path);

		cr_expect_eq(g_strcmp0(label->unit, cases[i].unit), 0, "%s", cases[i].path);
		cr_expect_eq(g_strcmp0(label->container, cases[i].container), 0, "%s",
			     cases[i].path);
		cgroup_label_release(label);
	}
}

static void assert_title(const char *area, size_t size, size_t argument_bytes, const char *expected)
{
	g_autofree struct segment *segment = g_malloc(sizeof(*segment) + size);

	*segment = (struct segment){SEGMENT_TITLE, size, argument_bytes};
	memcpy(segment->data, area, size);

	struct texts *texts = texts_new();
	text_t *title = record_title(&(struct record){.title = segment}, texts);

	cr_assert_str_eq(title, expected);
	text_unref(title);
	texts_free(texts);
}

Test(titles, never_include_the_environment)
{
	static const char plain[] = "ls\0-l\0KEY=secret";
	static const char shortened[] = "pg\0\0\0\0KEY=secret";
	static const char lengthened[] = "pg: a title\0secret";

	assert_title(plain, sizeof(plain), 6, "ls -l");
	assert_title(shortened, sizeof(shortened), 6, "pg");
	assert_title(lengthened, sizeof(lengthened), 6, "pg: a title");
	assert_title(plain, 4, 6, "ls -");
}

static void *intern_and_release(void *texts)
{
	for (int i = 0; i < 200000; i++)
		text_unref(text_intern(texts, "contended"));
	return NULL;
}

Test(texts, survive_two_threads_and_give_their_bytes_back)
{
	struct texts *texts = texts_new();
	GThread *other = g_thread_new("other", intern_and_release, texts);

	intern_and_release(texts);
	g_thread_join(other);
	cr_assert_eq(texts_bytes(texts), 0);
	texts_free(texts);
}
